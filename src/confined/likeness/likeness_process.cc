#include "confined/likeness/likeness_process.h"

#include <re2/re2.h>

#include "model/pins/canonical.h"
#include "model/pins/rewriting.h"

namespace bulkhead::trust {
namespace {

// Only digits and the names of months and days can vary, which leaves no room for an instruction.
std::string moment_pattern() {
  const std::string day = R"((?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? )?)";
  const std::string month =
      R"((?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|)"
      R"(Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?))";
  const std::string number = R"(\d\d?(?:st|nd|rd|th)?)";
  const std::string time =
      R"(\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:[ \x{202f}]?[AP]M)?(?:Z| ?(?:GMT|UTC)?[+-]\d\d:?\d\d)?)";
  return fmt::format(R"(\b(?:{0}(?:20\d\d[-/]\d\d?[-/]\d\d?(?:T{3})?|\d\d?[-/.]\d\d?[-/.]20\d\d|)"
                     R"({1}\.? +(?:{2},? (?:{3} (?:UTC |GMT )?)?)?20\d\d|{2} {1},? 20\d\d)|{3}|)"
                     R"((?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|(?:[Yy]ear(?: is|:)) 20\d\d)\b)",
                     day, month, number, time);
}

Json without_folder(Json value, std::string_view folder) {
  // A server that is not granted its client's folder starts at home.
  rewrite_strings(value, [&](std::string_view text) {
    return replace_folder(replace_folder(text, folder, "\xff", folder != "~"), "~", "\xff", false);
  });
  return value;
}

}  // namespace

bool are_alike(const Json& left, std::string_view left_folder, const Json& right,
               std::string_view right_folder) {
  if (left == right) return true;
  // A folder or a date is replaced by a byte that no UTF-8 text holds, so a server cannot write the same.
  Json first = without_folder(left, left_folder);
  Json second = without_folder(right, right_folder);
  if (canonical(first) == canonical(second)) return true;
  static const RE2 moment(moment_pattern());
  for (Json* value : {&first, &second}) {
    rewrite_strings(*value, [&](std::string_view original) {
      std::string text(original);
      RE2::GlobalReplace(&text, moment, "\xfe");
      return text;
    });
  }
  return canonical(first) == canonical(second);
}

}  // namespace bulkhead::trust
