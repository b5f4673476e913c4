// A priority queue that orders nodes only to within a bucket of time, at constant cost.
//
// The march corrects whatever it accepts too early, so the order affects its cost, not its result.
// Buckets near the front form a ring; later ones wait in a heap. Entries are never
// removed: the march skips those whose node has been accepted since.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

namespace cardiobayes {

class BucketQueue {
 public:
  // The queue must be empty.
  void reset(double width) { per_time_ = 1 / width, current_ = 0; }

  std::int64_t bucket(double time) const {
    const double scaled = time * per_time_;
    return std::int64_t(scaled < 1e18 ? scaled : 1e18);
  }

  // Whether a push is `wanted` is as good as random, so it is arithmetic rather than a branch.
  void push(std::int32_t node, std::int64_t bucket, bool wanted) {
    bucket = std::max(bucket, current_);
    if (bucket - current_ >= kRing) [[unlikely]] {
      if (wanted) far_.emplace(bucket, node);
      return;
    }
    List& list = ring_[bucket & (kRing - 1)];
    if (list.size == list.room.size()) [[unlikely]]
      grow(list);
    list.room[list.size] = node;
    list.size += wanted;
  }

  // The earliest bucket's nodes, valid until the next call. Empty when none is left.
  std::span<std::int32_t> pop() {
    if (!popped_.room.empty()) spare_.push_back(std::move(popped_.room));
    const std::int64_t far = far_.empty() ? kNever : far_.top().first;
    std::int64_t next = current_;
    while (next < far && next < current_ + kRing && ring_[next & (kRing - 1)].size == 0) ++next;
    current_ = next == current_ + kRing ? far : next;
    for (; !far_.empty() && far_.top().first == current_; far_.pop())
      push(far_.top().second, current_, true);
    popped_ = std::exchange(ring_[current_ & (kRing - 1)], {});
    return {popped_.room.data(), popped_.size};
  }

 private:
  static constexpr std::int64_t kRing = 256, kNever = std::int64_t(1) << 62;
  struct List {
    std::vector<std::int32_t> room;
    std::size_t size = 0;
  };
  using Far = std::pair<std::int64_t, std::int32_t>;

  // Room is handed on from emptied buckets, so the queue stays as small as the front.
  [[gnu::noinline]] void grow(List& list) {
    if (list.room.empty() && !spare_.empty()) {
      list.room = std::move(spare_.back());
      spare_.pop_back();
    } else {
      list.room.resize(2 * list.room.size() + 64);
    }
  }

  double per_time_ = 1;
  std::int64_t current_ = 0;
  std::array<List, kRing> ring_;
  List popped_;
  std::vector<std::vector<std::int32_t>> spare_;
  std::priority_queue<Far, std::vector<Far>, std::greater<>> far_;
};

}  // namespace cardiobayes
