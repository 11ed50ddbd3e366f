#include "runtime/devices.h"

#include "base/error.h"
#include "cpu/cpu_device.h"

namespace kr {

const Device& choose_device(const Options& options) {
  for (const DeviceId device : options.devices) {
    if (device != kCpu) {
      fail(KR_ERR_DEVICE, "cannot run on ", device_name(device),
           ": this release of kreduce runs on the CPU only");
    }
  }
  return cpu::device();
}

}  // namespace kr
