// Assertions about what clfit throws.
#pragma once

#include <gmock/gmock.h>

#include <initializer_list>
#include <string>

#include "clfit/error.hpp"

namespace clfit::test {

/// Expects `action` to throw the finding `id`, with each of `mentions` in its text.
template <class Action>
void expect_finding(const std::string& id, std::initializer_list<std::string> mentions,
                    const Action& action) {
  try {
    action();
    ADD_FAILURE() << "nothing was thrown; expected " << id;
  } catch (const Error& error) {
    EXPECT_EQ(error.finding().id, id) << error.what();
    for (const std::string& mention : mentions) EXPECT_THAT(error.what(), testing::HasSubstr(mention));
  }
}

}  // namespace clfit::test
