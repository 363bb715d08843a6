#include "checkpoint/identity_migration.hpp"

namespace clfit::checkpoint {

void update_names(JobIdentity& identity) {
  for (auto& [name, value] : identity) {
    if (name == "the command") name = "the operation";
    if (name == "-D") name = "defines";
    name.erase(0, name.find_first_not_of('-'));
  }
}

}  // namespace clfit::checkpoint
