// A PyTorch built without CUDA refuses the device unless these two are registered.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace at {

struct OneDevice : c10::impl::NoOpDeviceGuardImpl<kCUDA> {
  Device getDevice() const override { return {kCUDA, 0}; }
  Device exchangeDevice(Device) const override { return getDevice(); }
  Stream getStream(Device) const noexcept override { return Stream(Stream::DEFAULT, {kCUDA, 0}); }
  Stream exchangeStream(Stream stream) const noexcept override { return stream; }
};
C10_REGISTER_GUARD_IMPL(CUDA, OneDevice);

struct Present : CUDAHooksInterface {
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
};
// Importing torch has already made the hooks that say there is no CUDA, so ours take their place.
auto* hooks = new (const_cast<CUDAHooksInterface*>(&detail::getCUDAHooks())) Present;

}  // namespace at
