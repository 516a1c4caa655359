#pragma once

#include <boost/context/fiber.hpp>
#include <cstddef>

namespace repartee::emulation {

// A stack that can be left and returned to. Only one fibre runs at a time in the whole program.
class Fibre {
 public:
  // Stands for the calling thread's own stack.
  Fibre() = default;
  // `body` starts at the first switch to this fibre and never returns, so it must not be destroyed.
  explicit Fibre(void (*body)());

  // Called on the running fibre. Returns when another switches back to it.
  void SwitchTo(Fibre& next);

 private:
  void Arrive(boost::context::fiber&& from);

  boost::context::fiber context_;
  const void* stack_bottom_ = nullptr;
  size_t stack_size_ = 0;
  void* fake_stack_ = nullptr;  // AddressSanitizer's.
};

}  // namespace repartee::emulation
