#include "tests/cuda/emulation/fibre.h"

#include <boost/context/protected_fixedsize_stack.hpp>
#include <utility>

#include "tests/cuda/emulation/sanitizer.h"

namespace repartee::emulation {
namespace {

namespace context = boost::context;

// Leaves room for a sanitizer's report. Pages that are not touched cost nothing.
constexpr size_t kStackBytes = 256 << 10;

Fibre* just_left = nullptr;

}  // namespace

Fibre::Fibre(void (*body)()) {
  context::protected_fixedsize_stack allocator(kStackBytes);
  const context::stack_context stack = allocator.allocate();
  stack_bottom_ = static_cast<char*>(stack.sp) - stack.size;
  stack_size_ = stack.size;
  context_ = context::fiber(std::allocator_arg, context::preallocated(stack.sp, stack.size, stack),
                            allocator, [this, body](context::fiber&& from) {
                              Arrive(std::move(from));
                              body();
                              return context::fiber();
                            });
}

void Fibre::SwitchTo(Fibre& next) {
  just_left = this;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(&fake_stack_, next.stack_bottom_, next.stack_size_);
  }
  Arrive(std::move(next.context_).resume());
}

void Fibre::Arrive(context::fiber&& from) {
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(fake_stack_, &just_left->stack_bottom_,
                                    &just_left->stack_size_);
  }
  just_left->context_ = std::move(from);
}

}  // namespace repartee::emulation
