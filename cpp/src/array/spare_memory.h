// The planes of a section take megabytes, and fresh pages cost more than the work done on them.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "simd/local_ops.h"

namespace flawline::array {

// Keeps the memory of one kind of plane from one section to the next. No thread waits for another,
// so a forked child cannot hang on it.
class SpareMemory {
 public:
  // Uninitialised floats, with room for the loops' overrun. It must not outlive its lender.
  class Loan {
   public:
    Loan(Loan&& other) noexcept
        : lender_(std::exchange(other.lender_, nullptr)), buffer_(std::move(other.buffer_)) {}
    ~Loan() { give_back(); }

    float* data() const { return buffer_.data(); }
    float& operator[](size_t index) const { return buffer_[index]; }
    void give_back() noexcept {
      if (lender_) std::exchange(lender_, nullptr)->keep(std::move(buffer_));
    }

   private:
    friend SpareMemory;
    Loan(const SpareMemory* lender, Buffer<float> buffer)
        : lender_(lender), buffer_(std::move(buffer)) {}

    const SpareMemory* lender_;
    Buffer<float> buffer_;
  };

  SpareMemory() { spares_.reserve(kMostSpares); }

  Loan lend(size_t count) const {
    Buffer<float> buffer;
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && !spares_.empty()) {
      buffer = std::move(spares_.back());
      spares_.pop_back();
    }
    buffer.reserve(count + simd::kOverrun);
    return {count <= kMostFloats ? this : nullptr, std::move(buffer)};
  }

 private:
  // They bound what an idle recipe holds. A stream has two sections at a time.
  static constexpr size_t kMostSpares = 2, kMostFloats = size_t{1} << 23;

  void keep(Buffer<float> buffer) const noexcept {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock && spares_.size() < kMostSpares) spares_.push_back(std::move(buffer));
  }

  mutable std::mutex mutex_;
  mutable std::vector<Buffer<float>> spares_;
};

}  // namespace flawline::array
