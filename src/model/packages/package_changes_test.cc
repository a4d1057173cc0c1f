#include "model/packages/package_changes.h"

#include "support/scratch.h"

namespace bulkhead::packages {
namespace {

using ::testing::ElementsAre;

TEST(Changes, AreListedByPackage) {
  const auto record = [](std::string_view packages) {
    return testing::must(parse_json(replace_all(
        fmt::format("{{'request':['a@latest'],'resolution':{{'packages':{{{}}}}}}}", packages), "'", "\"")));
  };
  const Json before = record(
      "'':{},'node_modules/a':{'version':'1'},'node_modules/b':{'version':'1'},"
      "'node_modules/c':{'version':'1','integrity':'x'}");
  const Json after = record(
      "'node_modules/a':{'version':'2'},'node_modules/c':{'version':'1','integrity':'y'},"
      "'node_modules/a/node_modules/d':{'version':'3','hasInstallScript':true}");
  EXPECT_THAT(describe_changes(before, after),
              ElementsAre("~ a 1 -> 2", "+ a > d 3 (runs an install script)",
                          "! c 1 has other contents under the same version", "- b 1"));
  EXPECT_THAT(describe_changes(after, after), ElementsAre());
  EXPECT_EQ(summarize(after), "a 2 and 2 dependencies");
}

TEST(InstalledVersion, IsThatOfTheRequestedPackage) {
  const auto version = [](std::string_view request, std::string_view requirement) {
    const JsonArray requirements{JsonObject{{"requirement", "other==9"}},
                                 JsonObject{{"requirement", requirement}}};
    return installed_version(JsonObject{{"request", to_json_array({std::string(request)})},
                                        {"resolution", JsonObject{{"requirements", requirements}}}});
  };
  EXPECT_EQ(version("My_Tool>=1", "my-tool==1.2 ; sys_platform == 'linux'"), "1.2");
  EXPECT_EQ(version("tool", "tool @ https://files.example/tool.whl"), "");
  EXPECT_EQ(version("absent", "tool==1.2"), "");
}

}  // namespace
}  // namespace bulkhead::packages
