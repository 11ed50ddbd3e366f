#include "device/device.h"

namespace kr {

Routine::~Routine() {
  for (Note* note = notes_.load(); note != nullptr;) {
    const std::unique_ptr<Note> owned(note);
    note = owned->next;
  }
}

const Routine::Note& Routine::note(uint64_t tag, FunctionRef<std::unique_ptr<Note>()> make) const {
  for (Note* note = notes_.load(std::memory_order_acquire); note != nullptr; note = note->next) {
    if (note->tag == tag) return *note;
  }
  Note* made = make().release();
  made->tag = tag;
  while (!notes_.compare_exchange_weak(made->next, made, std::memory_order_acq_rel)) {
  }
  return *made;
}

}  // namespace kr
