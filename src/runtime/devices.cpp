#include "runtime/devices.h"

#include "base/error.h"
#include "cpu/cpu_device.h"

namespace kr {

const Device& choose_device(const Options& options) {
  for (const std::string& name : options.devices) {
    if (name != "cpu") {
      fail(KR_ERR_DEVICE, "cannot run on ", name, ": this release of kreduce runs on the CPU only");
    }
  }
  return cpu::device();
}

}  // namespace kr
