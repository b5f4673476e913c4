// A priority queue that orders nodes only to within a bucket of time, at constant cost.
//
// The march corrects whatever it accepts too early, so the order affects its cost, not its result.
// Buckets near the front form a ring of linked lists; later ones wait in a heap. Entries are never
// removed: the march skips those whose node has been accepted since.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

namespace cardiobayes {

class BucketQueue {
 public:
  void reset(double width) {
    per_time_ = 1 / width;
    current_ = 0;
    heads_.fill(-1);
    entries_.clear(), free_.clear();
    unused_ = 0;
    far_ = {};
  }

  std::int64_t bucket(double time) const {
    const double scaled = time * per_time_;
    return std::int64_t(scaled < 1e18 ? scaled : 1e18);
  }

  // Makes room for `count` pushes.
  void reserve(std::size_t count) {
    if (unused_ > count) return;
    const std::size_t old = entries_.size(), grown = 2 * old + count + 1024;
    entries_.resize(grown), free_.resize(grown);
    for (std::size_t entry = grown; entry-- > old;) free_[unused_++] = std::int32_t(entry);
  }

  // Whether a push is `wanted` is as good as random, so it is arithmetic rather than a branch.
  void push(std::int32_t node, std::int64_t bucket, bool wanted) {
    bucket = std::max(bucket, current_);
    if (bucket - current_ >= kRing) [[unlikely]] {
      if (wanted) far_.emplace(bucket, node);
      return;
    }
    std::int32_t& head = heads_[bucket & (kRing - 1)];
    const std::int32_t entry = free_[unused_ - 1];
    entries_[entry] = {node, head};
    head += (entry - head) & -std::int32_t(wanted);
    unused_ -= wanted;
  }

  // Moves the earliest bucket's nodes into `batch`, if `keep` says so. False when none is left.
  template <class Keep>
  bool pop(std::vector<std::int32_t>& batch, std::size_t& count, Keep keep) {
    if (unused_ == entries_.size()) {
      if (far_.empty()) return false;
      current_ = far_.top().first;
    }
    const auto far_is_due = [&] { return !far_.empty() && far_.top().first <= current_; };
    while (heads_[current_ & (kRing - 1)] < 0 && !far_is_due()) ++current_;
    batch.resize(std::max(batch.size(), entries_.size() + far_.size()));
    count = 0;
    std::int32_t& head = heads_[current_ & (kRing - 1)];
    for (std::int32_t entry = head; entry >= 0; entry = entries_[entry].next) {
      batch[count] = entries_[entry].node;
      count += keep(entries_[entry].node);
      free_[unused_++] = entry;
    }
    head = -1;
    for (; far_is_due(); far_.pop()) batch[count++] = far_.top().second;
    return true;
  }

 private:
  static constexpr std::int64_t kRing = 512;
  struct Entry {
    std::int32_t node, next;
  };
  using Far = std::pair<std::int64_t, std::int32_t>;

  double per_time_ = 1;
  std::int64_t current_ = 0;
  std::array<std::int32_t, kRing> heads_{};
  std::vector<Entry> entries_;
  std::vector<std::int32_t> free_;  // its first `unused_` items are entries that are not in a list
  std::size_t unused_ = 0;
  std::priority_queue<Far, std::vector<Far>, std::greater<>> far_;
};

}  // namespace cardiobayes
