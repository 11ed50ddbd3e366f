#pragma once

#include <kreduce/kreduce.h>

#include "base/function_ref.h"
#include "runtime/shards.h"

namespace kr {

// Runs the body of a call that may span ranks, so that its failure on one is thrown on all. It gets
// null if the options have no transport. Even the checks of arguments belong inside it.
void collectively(const kr_options* options, FunctionRef<void(Shards*)> body);

// For a function that would otherwise take one shard for all of the data.
void refuse_transport(const kr_options* options, const char* function);

}  // namespace kr
