#pragma once

#include <map>
#include <optional>
#include <string>

#include "host/state/document_table.h"

namespace bulkhead::state {

// Changes a document's stamp file, which monitors watch, when the document has changed. It follows only the
// documents that this replica has asked for.
class DocumentStamps {
 public:
  explicit DocumentStamps(std::string shared) : shared_(std::move(shared)) {}

  void note(const std::string& name, Revision revision);
  void note_followed(const Revisions& revisions);
  void note_written(const std::string& name, Revision revision);
  // Someone could not read it, and must hear of it again whether or not it has changed.
  void doubt(const std::string& name) { followed_[name].reset(); }

  Strings names() const;

 private:
  void touch(const std::string& name) const;

  std::string shared_;
  std::map<std::string, std::optional<Revision>> followed_;
};

}  // namespace bulkhead::state
