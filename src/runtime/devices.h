#pragma once

#include "device/device.h"

namespace kr {

// The device that the options ask for. Throws KR_ERR_DEVICE for one that this build lacks.
const Device& choose_device(const Options& options);

}  // namespace kr
