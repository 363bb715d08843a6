// A board's activity, for people and for programs.
#pragma once

#include <string>

#include "accel/board/activity.hpp"

namespace clfit::accel {

/// It leaves the errors out, which are printed as findings.
std::string activity_text(const Activity& activity);
std::string activity_json(const Activity& activity);

}  // namespace clfit::accel
