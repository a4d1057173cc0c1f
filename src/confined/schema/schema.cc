#include "confined/schema/schema.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "confined/schema/assertions.h"
#include "confined/schema/evaluation.h"
#include "confined/schema/references.h"
#include "lib/base/text.h"

namespace bulkhead::rules {
namespace {

using json::Value;

constexpr int64_t kBaseSteps = 1'000'000;
constexpr int64_t kStepsPerByte = 16;
constexpr int64_t kMostSteps = 100'000'000;
constexpr size_t kDeepestSchema = 4 * json::kDeepestNesting;
constexpr std::string_view kNotDeclared = "is not declared";

class Validator {
 public:
  Validator(Value root, Value arguments, std::optional<bool> extra_args, Patterns& patterns)
      : root_(root),
        arguments_(arguments),
        extra_args_(extra_args),
        patterns_(patterns),
        budget_(std::min(kMostSteps,
                         kBaseSteps + (kStepsPerByte * static_cast<int64_t>(arguments.raw().size())))) {}

  std::optional<Violation> run() {
    Coverage coverage;
    Fit fit = apply(root_, arguments_, &coverage);
    if (fit != Fit::no) fit = refuse_undeclared(coverage);
    if (dead_reference_) {
      return Violation{Violation::Kind::unusable, fmt::format("it refers to {}, which is not part of it",
                                                              visible(dead_reference_.raw(), 200))};
    }
    if (budget_ < 0) return Violation{Violation::Kind::unusable, "applying it takes too much work"};
    if (fit != Fit::no) return std::nullopt;
    const bool undeclared = mismatch_.demand == kNotDeclared && mismatch_.path.size() == 1;
    return Violation{undeclared ? Violation::Kind::undeclared : Violation::Kind::invalid, mismatch_.text()};
  }

 private:
  // One schema object being applied to one instance.
  struct Site {
    Value schema;
    Value instance;
    Coverage* coverage;  // Null when nothing above needs it.

    void mark(size_t index, uint8_t how) const {
      if (coverage != nullptr) coverage->mark(index, how);
    }
  };

  // A keyword that holds schemas or names members.
  struct Applicator {
    std::string_view keyword;
    json::Type applies_to;
    Fit (Validator::*apply)(const Site&, Value operand);
  };

  static const Applicator* find_applicator(std::string_view keyword) {
    using enum json::Type;
    static constexpr std::array<Applicator, 14> kApplicators{{
        {"required", object, &Validator::apply_required},
        {"$ref", missing, &Validator::apply_reference},
        {"$dynamicRef", missing, &Validator::apply_reference},
        {"$recursiveRef", missing, &Validator::apply_reference},
        {"allOf", missing, &Validator::apply_all},
        {"anyOf", missing, &Validator::apply_any},
        {"oneOf", missing, &Validator::apply_one},
        {"not", missing, &Validator::apply_not},
        {"if", missing, &Validator::apply_condition},
        {"contains", array, &Validator::apply_contains},
        {"propertyNames", object, &Validator::apply_names},
        {"dependencies", object, &Validator::apply_dependencies},
        {"dependentRequired", object, &Validator::apply_dependencies},
        {"dependentSchemas", object, &Validator::apply_dependencies},
    }};
    const auto* found = std::ranges::find(kApplicators, keyword, &Applicator::keyword);
    return found != kApplicators.end() ? found : nullptr;
  }

  Value find(Value object, std::string_view key) { return find_member(object, key, budget_); }
  bool is_arguments(Value instance) const { return instance.raw().data() == arguments_.raw().data(); }

  std::string_view read(Value text, std::string& scratch) {
    budget_ -= 1 + static_cast<int64_t>(text.raw().size() / 16);
    return text.text(scratch);
  }

  Fit note_mismatch(std::string_view demand, Value operand = {}) {
    mismatch_ = {demand, operand, {}};
    return Fit::no;
  }

  Fit complain_of(Value key, std::string_view demand) {
    mismatch_ = {demand, {}, {{key}}};
    return Fit::no;
  }

  // Folds `next` into `fit`, and says whether to go on.
  bool still_fits(Fit& fit, Fit next) const {
    fit = budget_ < 0 ? Fit::no : std::min(fit, next);
    return fit != Fit::no;
  }

  Fit apply(Value schema, Value instance, Coverage* coverage) {
    if (depth_ >= kDeepestSchema) budget_ = -1;
    if (--budget_ < 0) return Fit::no;
    if (!schema.is_object()) return schema.raw() == "false" ? note_mismatch("is not allowed") : Fit::yes;
    if (instance.type() == json::Type::number) budget_ -= static_cast<int64_t>(instance.raw().size() / 16);

    const bool is_container = instance.is_object() || instance.is_array();
    const Value leftovers =
        is_container ? find(schema, instance.is_object() ? "unevaluatedProperties" : "unevaluatedItems")
                     : Value();
    Coverage own;
    const Site site{schema, instance, coverage != nullptr || leftovers ? &own : nullptr};
    ++depth_;
    Fit fit = apply_keywords(site);
    if (fit != Fit::no && is_container)
      still_fits(fit, instance.is_object() ? apply_members(site) : apply_items(site));
    if (fit != Fit::no && leftovers) still_fits(fit, apply_leftovers(site, leftovers));
    --depth_;
    if (fit != Fit::no && coverage != nullptr) coverage->add(own);
    budget_ -= static_cast<int64_t>(own.marks.size() / 4);
    return fit;
  }

  Fit apply_keywords(const Site& site) {
    const auto concerns = [&](json::Type type) {
      return type == json::Type::missing || type == site.instance.type();
    };
    Fit fit = Fit::yes;
    std::string scratch;
    for (const Value operand : site.schema) {
      const std::string_view keyword = read(operand.key(), scratch);
      Fit next = Fit::yes;
      if (const Assertion* assertion = find_assertion(keyword);
          assertion && concerns(assertion->applies_to)) {
        next = assertion->check({site.schema, operand, site.instance, patterns_, budget_});
        if (next == Fit::no) note_mismatch(assertion->demand, operand);
      } else if (const Applicator* applicator = find_applicator(keyword);
                 applicator && concerns(applicator->applies_to)) {
        next = (this->*applicator->apply)(site, operand);
      }
      if (!still_fits(fit, next)) break;
    }
    return fit;
  }

  Fit apply_to_child(Value schema, const Site& site, Value child, size_t index, uint8_t how) {
    const Fit fit = apply(schema, child, nullptr);
    if (fit == Fit::no) mismatch_.path.push_back({site.instance.is_object() ? child.key() : Value(), index});
    site.mark(index, how);
    return fit;
  }

  // Clients send null for an optional argument that they leave out, and the server may well take it so.
  Fit apply_to_declared(Value schema, const Site& site, Value child, size_t index) {
    const Fit fit = apply_to_child(schema, site, child, index, Coverage::kNamed);
    if (fit != Fit::no || child.type() != json::Type::null || !is_arguments(site.instance)) return fit;
    const std::string name = child.key().text();
    std::string scratch;
    for (const Value required : find(site.schema, "required")) {
      if (read(required, scratch) == name) return Fit::no;
    }
    return Fit::maybe;
  }

  Fit apply_to_extra(Value schema, const Site& site, Value child, size_t index) {
    if (schema.raw() != "false" || !site.instance.is_object()) {
      return apply_to_child(schema, site, child, index, Coverage::kOther);
    }
    return is_arguments(site.instance) && extra_args_ == true ? Fit::maybe
                                                              : complain_of(child.key(), kNotDeclared);
  }

  Fit apply_members(const Site& site) {
    const Value properties = find(site.schema, "properties");
    const Value by_pattern = find(site.schema, "patternProperties");
    const Value additional = find(site.schema, "additionalProperties");
    if (site.coverage != nullptr && properties.is_object()) site.coverage->has_properties = true;
    Fit fit = Fit::yes;
    size_t index = 0;
    std::string scratch;
    for (const Value child : site.instance) {
      const std::string_view name = read(child.key(), scratch);
      const Value declared = find(properties, name);
      bool named = static_cast<bool>(declared);
      if (!still_fits(fit, named ? apply_to_declared(declared, site, child, index) : Fit::yes)) break;
      for (const Value schema : by_pattern.is_object() ? by_pattern : Value()) {
        const Fit applies = patterns_.search(schema.key().text(), name, --budget_);
        named |= applies != Fit::no;
        const Fit next =
            applies == Fit::no ? Fit::yes : apply_to_child(schema, site, child, index, Coverage::kNamed);
        if (!still_fits(fit, applies == Fit::maybe ? Fit::maybe : next)) return fit;
      }
      if (!named && additional && !still_fits(fit, apply_to_extra(additional, site, child, index))) break;
      ++index;
    }
    return fit;
  }

  Fit apply_items(const Site& site) {
    const Value items = find(site.schema, "items");
    const Value leading = items.is_array() ? items : find(site.schema, "prefixItems");
    const Value rest = items.is_array() ? find(site.schema, "additionalItems") : items;
    Fit fit = Fit::yes;
    size_t index = 0;
    auto next_leading = leading.begin();
    for (const Value child : site.instance) {
      Value schema = rest;
      if (next_leading != leading.end()) {
        schema = *next_leading;
        ++next_leading;
      }
      if (!schema || !still_fits(fit, apply_to_child(schema, site, child, index++, Coverage::kOther))) break;
    }
    return fit;
  }

  Fit apply_leftovers(const Site& site, Value schema) {
    Fit fit = Fit::yes;
    size_t index = 0;
    for (const Value child : site.instance) {
      if (!site.coverage->evaluated(index) && !still_fits(fit, apply_to_extra(schema, site, child, index)))
        break;
      ++index;
    }
    return fit;
  }

  Fit apply_contains(const Site& site, Value schema) {
    const double least = find(site.schema, "minContains").number().value_or(1);
    const double most = find(site.schema, "maxContains").number().value_or(json::kMostValues);
    double sure = 0;
    double possible = 0;
    size_t index = 0;
    for (const Value child : site.instance) {
      const Fit fit = apply(schema, child, nullptr);
      if (budget_ < 0) return Fit::no;
      sure += fit == Fit::yes ? 1 : 0;
      possible += fit != Fit::no ? 1 : 0;
      site.mark(index++, fit != Fit::no ? Coverage::kOther : 0);
    }
    if (possible < least || sure > most)
      return note_mismatch("has too few or too many items that fit", schema);
    return sure >= least && possible <= most ? Fit::yes : Fit::maybe;
  }

  Fit apply_names(const Site& site, Value schema) {
    Fit fit = Fit::yes;
    for (const Value child : site.instance) {
      if (!still_fits(fit, apply(schema, child.key(), nullptr)))
        return complain_of(child.key(), "is not an allowed name");
    }
    return fit;
  }

  bool has_default(Value schema, std::string_view name) {
    const Value property = find(find(schema, "properties"), name);
    const Value reference = find(property, "$ref");
    return find(property, "default") ||
           (reference.is_string() && find(resolve_reference(root_, reference.text(), budget_), "default"));
  }

  bool mark_present(const Site& site, std::string_view name) {
    size_t index = 0;
    std::string scratch;
    for (const Value child : site.instance) {
      if (read(child.key(), scratch) == name) {
        site.mark(index, Coverage::kRequired);
        return true;
      }
      ++index;
    }
    return false;
  }

  Fit apply_required(const Site& site, Value names) {
    Fit fit = Fit::yes;
    std::string scratch;
    for (const Value name : names.is_array() ? names : Value()) {
      const std::string_view text = read(name, scratch);
      if (budget_ < 0) return Fit::no;
      if (mark_present(site, text)) continue;
      if (!has_default(site.schema, text)) return complain_of(name, "is required");
      fit = Fit::maybe;
    }
    return fit;
  }

  Fit apply_dependencies(const Site& site, Value dependencies) {
    Fit fit = Fit::yes;
    std::string scratch;
    for (const Value needs : dependencies.is_object() ? dependencies : Value()) {
      if (!find(site.instance, read(needs.key(), scratch))) continue;
      if (!still_fits(fit, needs.is_array() ? apply_required(site, needs)
                                            : apply(needs, site.instance, site.coverage)))
        break;
    }
    return fit;
  }

  Fit apply_reference(const Site& site, Value reference) {
    const Value target =
        reference.is_string() ? resolve_reference(root_, reference.text(), budget_) : Value();
    if (target) return apply(target, site.instance, site.coverage);
    if (budget_ >= 0) dead_reference_ = reference;
    budget_ = -1;
    return Fit::no;
  }

  Fit apply_all(const Site& site, Value branches) {
    Fit fit = Fit::yes;
    for (const Value branch : branches) {
      if (!still_fits(fit, apply(branch, site.instance, site.coverage))) break;
    }
    return fit;
  }

  Fit apply_any(const Site& site, Value branches) { return apply_alternatives(site, branches, false); }
  Fit apply_one(const Site& site, Value branches) { return apply_alternatives(site, branches, true); }

  Fit apply_alternatives(const Site& site, Value branches, bool only_one) {
    // The alternative that failed furthest in is most likely the one that was meant.
    Mismatch closest{"fits none of the forms that the schema allows", {}, {}};
    size_t sure = 0;
    size_t possible = 0;
    for (const Value branch : branches) {
      const Fit fit = apply(branch, site.instance, site.coverage);
      if (budget_ < 0) return Fit::no;
      if (fit == Fit::yes && !only_one && site.coverage == nullptr) return fit;
      if (fit == Fit::no && mismatch_.path.size() > closest.path.size()) std::swap(closest, mismatch_);
      sure += fit == Fit::yes ? 1 : 0;
      possible += fit != Fit::no ? 1 : 0;
    }
    if (only_one && sure > 1) return note_mismatch("fits more than one of the forms in a oneOf");
    if (possible > 0) return sure > 0 && (!only_one || possible == 1) ? Fit::yes : Fit::maybe;
    mismatch_ = std::move(closest);
    return Fit::no;
  }

  Fit apply_not(const Site& site, Value schema) {
    const Fit fit = apply(schema, site.instance, nullptr);
    if (fit == Fit::yes) return note_mismatch("must not fit", schema);
    return fit == Fit::no ? Fit::yes : Fit::maybe;
  }

  Fit apply_condition(const Site& site, Value condition) {
    const auto branch = [&](std::string_view keyword) {
      return apply(find(site.schema, keyword), site.instance, site.coverage);
    };
    const Fit holds = apply(condition, site.instance, site.coverage);
    if (holds != Fit::maybe) return branch(holds == Fit::yes ? "then" : "else");
    const Fit when_true = branch("then");
    return when_true == branch("else") ? when_true : Fit::maybe;
  }

  Fit refuse_undeclared(const Coverage& coverage) {
    if (extra_args_.value_or(!coverage.has_properties) || !arguments_.is_object()) return Fit::yes;
    const int accepted = Coverage::kNamed | Coverage::kRequired | (extra_args_ ? 0 : Coverage::kOther);
    size_t index = 0;
    for (const Value argument : arguments_) {
      if ((coverage.at(index++) & accepted) == 0) return complain_of(argument.key(), kNotDeclared);
    }
    return Fit::yes;
  }

  Value root_;
  Value arguments_;
  std::optional<bool> extra_args_;
  Patterns& patterns_;
  int64_t budget_;
  size_t depth_ = 0;
  Value dead_reference_;
  Mismatch mismatch_;
};

}  // namespace

std::optional<Violation> validate(Value schema, Value arguments, std::optional<bool> extra_args,
                                  Patterns& patterns) {
  return Validator(schema, arguments, extra_args, patterns).run();
}

}  // namespace bulkhead::rules
