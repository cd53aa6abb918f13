#ifndef TRIBUTARY_CMD_FLAGS_DEVICE_FLAGS_H_
#define TRIBUTARY_CMD_FLAGS_DEVICE_FLAGS_H_

#include "CLI/CLI.hpp"
#include "executors/cuda/device.h"

namespace tributary {

// Adds --device and --lanes, and returns the first.
inline CLI::Option* AddDeviceFlags(CLI::App& command, DeviceOptions& options) {
  CLI::Option* const device =
      command.add_option("--device", options.device, "Where the clients' code runs")
          ->type_name("cpu|cuda|cuda:N")
          ->capture_default_str();
  command.add_option("--lanes", options.lanes,
                     "The most clients side by side on a GPU (default: as many as fit)");
  return device;
}

}  // namespace tributary

#endif  // TRIBUTARY_CMD_FLAGS_DEVICE_FLAGS_H_
