#include "drive.hpp"

extern "C" [[gnu::visibility("default")]] bool drive_in_plugin(tickwheel::Wheel& wheel) {
  return drive(wheel);
}
