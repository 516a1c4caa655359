// Filters the candidates and picks the draft.
#pragma once

#include <span>

#include "repartee/v1/config.pb.h"
#include "src/dialog/conversation.h"
#include "src/dialog/speaker.h"

namespace repartee {

// Whether `rating` exists and reaches the safety threshold. All that the model writes must pass
// this before a client sees it.
bool IsSafe(const Rating& rating, const v1::Options& options);

// Adds a candidate to `reply` for each sample, with the text of a filtered one left out unless
// `config` reveals it. Returns the index of the chosen one, or -1 if all were filtered.
int RankCandidates(std::span<const RatedUtterance> samples,
                   std::span<const Conversation::Turn> turns, const v1::Options& options,
                   const v1::DialogConfig& config, v1::Reply& reply);

}  // namespace repartee
