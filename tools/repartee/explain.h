#pragma once

#include <string>

#include "repartee/v1/dialog.pb.h"

namespace repartee {

// The reply's text, then the sources that it cites.
std::string TextWithCitations(const v1::Reply& reply);

// How the reply came about: the candidates, best first, then research, token counts and times.
std::string Explain(const v1::Reply& reply);

}  // namespace repartee
