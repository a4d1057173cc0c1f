#include "lib/json/splices.h"

#include <algorithm>
#include <map>
#include <set>

namespace bulkhead::json {

// Edits are found by where their target starts, which no two values share.
struct Splices::Writer {
  std::multimap<const char*, const Edit*> edits;
  std::string out;

  void write(Value value) {
    const std::string_view raw = value.raw();
    const auto first = edits.lower_bound(raw.data());
    if (first == edits.end() || first->first >= raw.data() + raw.size()) {
      out += raw;
      return;
    }
    const auto last = edits.upper_bound(raw.data());
    const Edit* replacement = nullptr;
    for (auto at = first; at != last; ++at) {
      if (at->second->kind == Edit::Kind::replace) replacement = at->second;
    }
    if (replacement != nullptr) {
      out += replacement->json;
    } else if (value.is_object() || value.is_array()) {
      write_container(value, first, last);
    } else {
      out += raw;
    }
  }

  void write_container(Value container, auto first, auto last) {
    std::set<const char*> removed;
    const auto add_all = [&](Edit::Kind kind) {
      for (auto at = first; at != last; ++at) {
        if (at->second->kind == kind) out.append(at->second->json).append(",");
      }
    };
    for (auto at = first; at != last; ++at) {
      if (at->second->kind == Edit::Kind::remove) removed.insert(at->second->child.raw().data());
    }
    out += container.raw().front();
    add_all(Edit::Kind::prepend);
    for (const Value child : container) {
      if (removed.contains(child.raw().data())) continue;
      if (container.is_object()) {
        write(child.key());
        out += ':';
      }
      write(child);
      out += ',';
    }
    add_all(Edit::Kind::append);
    if (out.back() == ',') out.pop_back();
    out += container.raw().back();
  }
};

void Splices::replace(Value value, std::string json) {
  if (value) edits_.push_back({Edit::Kind::replace, value, {}, std::move(json)});
}

void Splices::set(Value object, std::string_view key, std::string_view json) {
  if (const Value existing = object[key]) {
    replace(existing, std::string(json));
  } else if (object.is_object()) {
    edits_.push_back({Edit::Kind::append, object, {}, fmt::format("{}:{}", json_quote(key), json)});
  }
}

void Splices::append(Value array, std::string_view json) {
  if (array.is_array()) edits_.push_back({Edit::Kind::append, array, {}, std::string(json)});
}

void Splices::prepend(Value array, std::string_view json) {
  if (array.is_array()) edits_.push_back({Edit::Kind::prepend, array, {}, std::string(json)});
}

void Splices::remove(Value container, Value child) {
  if (container && child) edits_.push_back({Edit::Kind::remove, container, child, {}});
}

std::string Splices::apply(Value value) const {
  Writer writer;
  for (const Edit& edit : edits_) writer.edits.emplace(edit.target.raw().data(), &edit);
  writer.out.reserve(value.raw().size() + 1024);
  writer.write(value);
  return std::move(writer.out);
}

}  // namespace bulkhead::json
