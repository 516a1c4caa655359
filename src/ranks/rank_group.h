#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "src/backend/communicator.h"

namespace repartee {

// What one rank tells another outside the collectives.
struct Note {
  int sender = 0;
  absl::Status status;  // OK is a sign of life.
};

// Processes that share a model: a communicator, and what it takes to keep watch over it.
class RankGroup : public Communicator {
 public:
  // The ranks on this host.
  virtual int local_size() const = 0;
  // A last collective, after which the ranks may exit.
  virtual absl::Status Leave() = 0;

  // The rest may be called from another thread, during a collective too, and never block. Notes
  // pass only between rank 0 and another rank.

  virtual void Send(int rank, const absl::Status& status) = 0;
  virtual std::optional<Note> Receive() = 0;
  // How many collectives have completed.
  virtual int64_t collectives() const = 0;
  // Makes the collective in progress, and every later one, fail.
  virtual void Interrupt() = 0;
  // Kills a silent rank, if nothing else would when this process exits.
  virtual void Kill(int rank) = 0;
};

}  // namespace repartee
