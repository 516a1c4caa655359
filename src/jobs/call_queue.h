#pragma once

#include <list>
#include <string>
#include <unordered_map>
#include <vector>

#include "src/rows/turn_row.h"

namespace repartee {

// Rows that were read ahead, gathered into calls. Those with the same conversation share a call
// even when other rows come between them. Not thread-safe.
class CallQueue {
 public:
  explicit CallQueue(size_t rows_per_call) : rows_per_call_(rows_per_call) {}

  bool full() const;
  void Add(TurnRow row);
  // The rows of the oldest call. Empty if there is none.
  std::vector<TurnRow> Take();

 private:
  struct Call {
    std::string conversation;
    std::vector<TurnRow> rows;
    size_t bytes = 0;  // Of the responses.
  };

  size_t rows_per_call_;
  std::list<Call> calls_;
  std::unordered_map<std::string, Call*> newest_;  // Of each conversation.
  size_t rows_ = 0;
  size_t bytes_ = 0;
};

}  // namespace repartee
