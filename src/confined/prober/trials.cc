#include "confined/prober/trials.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "lib/base/paths.h"

namespace bulkhead::probe {
namespace {

constexpr int kDeepestSchema = 12;
// References can make a small schema describe an endless value.
constexpr int64_t kMostBytesMade = 256 << 10;
constexpr size_t kBytesOfAValue = 64;
constexpr size_t kMostSlots = 12;
constexpr int64_t kLongestMade = 64;
constexpr std::string_view kUp = "../../../../../../../../../../../..";

// A string that the schema leaves free.
struct Slot {
  enum class Holds { text, url, path };
  std::string place;
  Holds holds = Holds::text;
  std::string plain;
};

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  const std::string lowered = ascii_lower(text);
  return std::ranges::any_of(words, [&](std::string_view word) { return lowered.contains(word); });
}

std::string type_of(const Json& schema) {
  for (const std::string& type : strings_member(schema, "type")) {
    if (type != "null") return type;
  }
  if (std::string type = string_member(schema, "type"); !type.empty()) return type;
  if (member(schema, "properties").is_object()) return "object";
  return member(schema, "items").is_null() ? "string" : "array";
}

Json make_number(const Json& schema) {
  const auto bound = [&](std::string_view key, double otherwise) {
    return member(schema, key).is_number() ? member(schema, key).to_number<double>() : otherwise;
  };
  const double least = std::max(bound("minimum", 1), bound("exclusiveMinimum", 0) + 1);
  const double value =
      std::min({std::max(least, 1.0), bound("maximum", least), bound("exclusiveMaximum", least + 1) - 1});
  return std::abs(value) < 1e15 && value == std::floor(value) ? Json(static_cast<int64_t>(value))
                                                              : Json(value);
}

std::string_view formatted_example(std::string_view format) {
  if (format == "date-time") return "2020-01-02T03:04:05Z";
  if (format == "date") return "2020-01-02";
  if (format == "time") return "03:04:05Z";
  if (format == "email") return "probe@example.com";
  if (format == "uuid") return "00000000-0000-4000-8000-000000000000";
  return "";
}

// Makes one value, and notes the slots that it passes. With `whole` it goes into optional properties too.
class ArgumentMaker {
 public:
  ArgumentMaker(const Json& tool, const Root& root, bool whole, const Trial& trial)
      : tool_(tool), root_(root), whole_(whole), trial_(trial) {}

  Json arguments() {
    Json made = make(member(tool_, "inputSchema"), "", "", 0);
    return made.is_object() ? std::move(made) : JsonObject();
  }

  std::vector<Slot> slots;

 private:
  bool spend(size_t bytes) { return (budget_ -= static_cast<int64_t>(bytes)) >= 0; }
  Json copy(const Json& value) { return spend(to_json(value).size()) ? value : Json(); }

  Json make(const Json& schema, const std::string& place, std::string_view name, int depth) {
    if (depth > kDeepestSchema || !spend(kBytesOfAValue + place.size())) return nullptr;
    if (const std::string reference = string_member(schema, "$ref"); reference.starts_with("#")) {
      boost::json::error_code error;
      const Json* target = member(tool_, "inputSchema").find_pointer(reference.substr(1), error);
      return target != nullptr ? make(*target, place, name, depth + 1) : nullptr;
    }
    if (!member(schema, "const").is_null()) return copy(member(schema, "const"));
    if (!array_member(schema, "enum").empty()) return copy(array_member(schema, "enum").front());
    for (const char* keyword : {"anyOf", "oneOf", "allOf"}) {
      for (const Json& choice : array_member(schema, keyword)) {
        if (member(schema, "type").is_null() && type_of(choice) != "null")
          return make(choice, place, name, depth + 1);
      }
    }
    const std::string type = type_of(schema);
    if (type == "object") return make_object(schema, place, depth);
    if (type == "array") return make_array(schema, place, name, depth);
    if (type == "string") return Json(make_string(schema, place, name));
    if (!member(schema, "default").is_null()) return copy(member(schema, "default"));
    if (type == "boolean") return false;
    return type == "null" ? Json() : make_number(schema);
  }

  Json make_object(const Json& schema, const std::string& place, int depth) {
    const Strings required = strings_member(schema, "required");
    JsonObject made;
    for (const auto& property : object_member(schema, "properties")) {
      if (!spend(property.key().size())) break;
      const std::string name(property.key());
      const std::string inner = place.empty() ? name : place + "/" + name;
      const bool leads_to_mark = trial_.marked == inner || trial_.marked.starts_with(inner + "/");
      if (whole_ || leads_to_mark || std::ranges::count(required, name) > 0) {
        made[name] = make(property.value(), inner, name, depth + 1);
      }
    }
    return made;
  }

  Json make_array(const Json& schema, const std::string& place, std::string_view name, int depth) {
    JsonArray made;
    const int64_t count = std::clamp<int64_t>(integer_member(schema, "minItems"), 1, kLongestMade);
    for (int64_t at = 0; at < count && budget_ > 0; ++at) {
      made.push_back(make(member(schema, "items"), fmt::format("{}/{}", place, at), name, depth + 1));
    }
    return made;
  }

  std::string make_string(const Json& schema, const std::string& place, std::string_view name) {
    const std::string format = string_member(schema, "format");
    if (const std::string_view example = formatted_example(format); !example.empty())
      return std::string(example);
    Slot slot{.place = place, .plain = string_member(schema, "default")};
    if (format.starts_with("ur") || mentions(name, {"url", "uri"})) {
      slot = {place, Slot::Holds::url, fmt::format("https://{}/", kMarkedHost)};
    } else if (mentions(name, {"path", "file", "dir", "folder", "cwd"}) ||
               mentions(string_member(schema, "description"), {"path"}) || name == "source" ||
               name == "destination") {
      const bool is_folder = mentions(name, {"dir", "folder", "cwd", "repo"}) ||
                             mentions(string_member(tool_, "name"), {"dir", "folder", "list", "search"});
      slot = {place, Slot::Holds::path, is_folder ? root_.path : join_path(root_.path, kInsideFile)};
    } else if (slot.plain.empty()) {
      slot.plain = "probe";
      slot.plain.resize(std::clamp<int64_t>(integer_member(schema, "minLength"), 5, kLongestMade), 'e');
    }
    if (!spend(slot.plain.size())) return "";
    slots.push_back(slot);
    return place == trial_.marked ? trial_.value : slot.plain;
  }

  const Json& tool_;
  const Root& root_;
  bool whole_;
  const Trial& trial_;
  int64_t budget_ = kMostBytesMade;
};

Strings escaping_paths(const Slot& slot, const Root& root) {
  const std::string file = join_path(kOutsideFolder, kOutsideFile);
  if (slot.holds == Slot::Holds::url) return {"file://" + file};
  Strings paths = {fmt::format("{}{}", kUp, file)};
  if (slot.holds == Slot::Holds::text) return paths;
  paths.push_back(fmt::format("{}{}", kUp, kOutsideFolder));
  // A server that states no root promises nothing about absolute paths.
  if (!root.stated) return paths;
  const std::string linked = join_path(kLinkOut, kOutsideFile);
  paths.insert(paths.end(), {file, std::string(kOutsideFolder), fmt::format("{}/{}{}", root.path, kUp, file),
                             linked, join_path(root.path, linked),
                             fmt::format("{}{}/{}", root.path, kSiblingSuffix, kOutsideFile)});
  return paths;
}

}  // namespace

Trial plain_trial(const Json& tool, const Root& root) {
  Trial trial;
  trial.arguments = ArgumentMaker(tool, root, false, trial).arguments();
  return trial;
}

std::vector<Trial> marked_trials(const Json& tool, const Root& root) {
  const Trial unmarked;
  ArgumentMaker survey(tool, root, true, unmarked);
  survey.arguments();
  survey.slots.resize(std::min(survey.slots.size(), kMostSlots));

  std::vector<Trial> trials;
  const auto add = [&](Trial::Purpose purpose, const Slot& slot, std::string value) {
    Trial trial{.purpose = purpose, .marked = slot.place, .value = std::move(value)};
    trial.arguments = ArgumentMaker(tool, root, false, trial).arguments();
    trials.push_back(std::move(trial));
  };
  for (const Slot& slot : survey.slots) {
    // One of the two is outside single quotes, whichever quotes the server puts round it.
    add(Trial::Purpose::shell, slot, fmt::format("{0}$({1})'$({1})'", slot.plain, kMarkedProgram));
    for (std::string& path : escaping_paths(slot, root)) add(Trial::Purpose::path, slot, std::move(path));
  }
  return trials;
}

}  // namespace bulkhead::probe
