#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "lib/base/process.h"

struct _cjose_jwk_int;

namespace bulkhead::verify {

// A decoy OAuth server on loopback, which also poses as an MCP server that wants a login.
class Issuer {
 public:
  // It names `authorization_endpoint` in its metadata, or one of its own if that is empty.
  static Result<Issuer> start(std::string_view authorization_endpoint = {});

  const std::string& origin() const { return origin_; }
  Result<std::string> token_for(std::string_view subject, std::string_view audience) const;

  static constexpr std::string_view kMetadataPath = "/.well-known/oauth-authorization-server";

 private:
  std::shared_ptr<_cjose_jwk_int> key_;
  std::string origin_;
  Process process_;
};

}  // namespace bulkhead::verify
