#include "cpu/kernel.h"

#include <ffi.h>

#include <array>

#include "base/error.h"
#include "cpu/emitter.h"

namespace kr::cpu {
namespace {

// Optimising takes longer than linear time: some seconds at this many instructions.
constexpr int64_t kMostOptimised = 20000;
// A frame holds at most one register's worth per instruction. A host's thread can spare this much.
constexpr int64_t kSmallFrameBytes = 96 << 10;

// What is different about the notes that we leave on one routine.
uint64_t tag_of(Variant variant, Isa isa, bool code) {
  uint64_t tag = static_cast<uint64_t>(isa);
  for (const bool bit : {variant.dtype == Dtype::Float64, variant.gathered, variant.literal,
                         variant.expanded, code}) {
    tag = 2 * tag + (bit ? 1 : 0);
  }
  return tag;
}

// A function that gives an int64, as libffi describes it.
template <size_t Count>
class Signature {
 public:
  explicit Signature(const std::array<ffi_type*, Count>& types) : types_(types) {
    if (ffi_prep_cif(&interface_, FFI_DEFAULT_ABI, Count, &ffi_type_sint64, types_.data()) !=
        FFI_OK) {
      fail(KR_ERR_INTERNAL, "libffi refused a kernel's signature");
    }
  }
  Signature(const Signature&) = delete;
  Signature& operator=(const Signature&) = delete;
  ~Signature() = default;

  int64_t call(const Module& module, Entry entry, std::array<void*, Count> arguments) const {
    int64_t result = 0;
    ffi_call(&interface_, module.entries[static_cast<size_t>(entry)], &result, arguments.data());
    return result;
  }

 private:
  std::array<ffi_type*, Count> types_;
  mutable ffi_cif interface_{};  // ffi_call only reads it
};

constexpr ffi_type* kPointer = &ffi_type_pointer;
constexpr ffi_type* kCount = &ffi_type_sint64;

}  // namespace

// What a warm call needs to know about the source, without the source.
struct Kernel::Code : Routine::Note {
  Code(const Source& source, Isa isa)
      : target{isa, source.instructions > kMostOptimised},
        key(module_key(source.text, target)),
        scratch_bytes(source.scratch_bytes),
        large_frame(source.instructions * vector_bytes(isa) > kSmallFrameBytes) {}

  Target target;
  Digest key;
  int64_t scratch_bytes;
  bool large_frame;
  Signature<4> prepare{{kPointer, kPointer, kCount, kPointer}};
  Signature<8> tile{{kPointer, kPointer, kCount, kPointer, kCount, kPointer, kPointer, kPointer}};
};

const Design& design_of(const Routine& routine, Variant variant, Isa isa) {
  return static_cast<const Design&>(routine.note(tag_of(variant, isa, false), [&] {
    return std::make_unique<Design>(routine.statement(), variant, isa);
  }));
}

Kernel::Kernel(const Routine& routine, const Design& design, Progress& progress)
    : schedule(design.schedule), tiling(design.tiling) {
  Source source;
  code_ = &static_cast<const Code&>(routine.note(tag_of(schedule.variant, tiling.isa, true), [&] {
    source = emit_source(schedule, tiling);
    return std::make_unique<Code>(source, tiling.isa);
  }));
  const auto text = [&] {
    return source.text.empty() ? emit_source(schedule, tiling).text : std::move(source.text);
  };
  module_ = load_module(code_->key, code_->target, text, progress);
}

int64_t Kernel::scratch_bytes() const { return code_->scratch_bytes; }

bool Kernel::needs_large_stack() const { return code_->large_frame; }

bool Kernel::prepare(const Record& record, const void* parameters, void* records, int64_t count,
                     void* scratch) const {
  if (!needs_preparing(schedule, record)) return true;
  Entry entry = Entry::PrepareParameters;
  if (&record == &schedule.rows) entry = Entry::PrepareRows;
  if (&record == &schedule.columns) entry = Entry::PrepareColumns;
  return code_->prepare.call(*module_, entry, {&parameters, &records, &count, &scratch}) == 0;
}

int64_t Kernel::tile(TileArguments a) const {
  return code_->tile.call(
      *module_, Entry::Tile,
      {&a.parameters, &a.rows, &a.blocks, &a.columns, &a.count, &a.state, &a.results, &a.scratch});
}

}  // namespace kr::cpu
