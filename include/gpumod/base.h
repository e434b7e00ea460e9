/* What every file uses: errors, memory, vectors and strings. */
#pragma once

#include "gpumod/base/error.h"
#include "gpumod/base/macros.h"
#include "gpumod/base/pool.h"
#include "gpumod/base/text.h"
#include "gpumod/base/vector.h"
