#include "confined/journal/redactor.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "model/credentials/credential_names.h"
#include "model/credentials/redaction.h"
#include "model/journal/writer.h"

namespace bulkhead::journal {
namespace {

constexpr size_t kLongestValue = 1024;
constexpr size_t kLongestName = 64;
constexpr size_t kDeepestValue = 8;
// The value that uses the room up is kept, and may take six bytes of JSON for each of its own.
constexpr size_t kRoom = kLongestValues / 2;
constexpr size_t kPunctuation = 8;
// A credential that begins before the cut is recognised by the whole of it.
constexpr size_t kLookAhead = 8192;

bool names_credential(std::string_view name) {
  return credentials::is_credential_name(name.substr(0, 4 * kLongestName), credentials::NameTest::to_extract);
}

// Such a value tells nothing, whatever its name.
bool is_flag(json::Value value) {
  return value.type() == json::Type::boolean || value.type() == json::Type::null;
}

}  // namespace

Result<Json> Redactor::values_of(json::Value arguments) {
  if (!finder_) finder_.emplace(TRY(inspect::CredentialFinder::create()));
  room_ = kRoom;
  return Json(copy_object(arguments, 0));
}

Json Redactor::copy(json::Value value, size_t depth) {
  spend(kPunctuation);
  switch (value.type()) {
    case json::Type::string: {
      std::string scratch;
      return Json(copy_text(value.text(scratch), kLongestValue));
    }
    case json::Type::array:
      return depth < kDeepestValue ? Json(copy_array(value, depth)) : Json("…");
    case json::Type::object:
      return depth < kDeepestValue ? Json(copy_object(value, depth)) : Json("…");
    case json::Type::number:
      spend(2 * kPunctuation);
      if (const auto whole = value.integer()) return Json(*whole);
      if (const auto number = value.number(); number && std::isfinite(*number)) return Json(*number);
      return Json(copy_text(value.raw(), kLongestName));
    case json::Type::boolean:
      return Json(value.is_true());
    default:
      return {};
  }
}

JsonArray Redactor::copy_array(json::Value array, size_t depth) {
  JsonArray kept;
  bool follows_flag = false;  // As in ["--password", "x"].
  for (const json::Value element : array) {
    if (room_ == 0) {
      kept.emplace_back("…");
      break;
    }
    if (follows_flag) spend(2 * kPunctuation);
    kept.push_back(follows_flag ? Json(credentials::kRedacted) : copy(element, depth + 1));
    follows_flag =
        element.raw().starts_with("\"-") && !element.raw().contains('=') && names_credential(element.text());
  }
  return kept;
}

JsonObject Redactor::copy_object(json::Value object, size_t depth) {
  // As in {"name": "Authorization", "value": "x"}, or with AWS's "ParameterKey" and "ParameterValue".
  bool is_secret_pair = false;
  for (const json::Value member : object) {
    const std::string name = ascii_lower(member.key().text());
    is_secret_pair |= (name == "name" || name.ends_with("key")) && names_credential(member.text());
  }
  JsonObject kept;
  for (const json::Value member : object) {
    if (room_ == 0) {
      kept["…"] = "…";
      break;
    }
    const std::string name = member.key().text();
    const bool is_secret = !is_flag(member) && (names_credential(name) ||
                                                (is_secret_pair && ascii_lower(name).ends_with("value")));
    const std::string shown_name = copy_text(name, kLongestName);
    if (is_secret) spend(2 * kPunctuation);
    kept[shown_name] = is_secret ? Json(credentials::kRedacted) : copy(member, depth + 1);
  }
  return kept;
}

std::string Redactor::copy_text(std::string_view text, size_t limit) {
  text = text.substr(0, limit + kLookAhead);
  std::vector<credentials::Stretch> stretches = credentials::credential_stretches(text);
  for (const inspect::FoundCredential& found : finder_->find(text))
    stretches.push_back({static_cast<size_t>(found.value.data() - text.data()), found.value.size()});
  for (const flow::HeldOccurrence& found : held_.find(text)) stretches.push_back({found.begin, found.length});
  std::string kept = credentials::redact(text, std::move(stretches), limit);
  spend(std::max(json_quote(kept).size(), std::min(text.size(), limit)));  // The search is bounded too.
  return kept;
}

}  // namespace bulkhead::journal
