// The last stage of a turn. Whatever the model wrote after ranking reaches a client only through
// here.
#pragma once

#include "absl/status/status.h"
#include "src/dialog/research.h"

namespace repartee {

// Rates the queries and any changed text, then sets the reply's text, outcome, scores, research,
// citations and `usage.reply_tokens`. `chosen` is the draft, which has passed the filters.
absl::Status CheckAndFinish(const Draft& draft, const RatedUtterance& chosen,
                            const Research& research, const v1::Options& options,
                            bool reveal_filtered_text, Speaker& speaker, v1::Reply& reply);

}  // namespace repartee
