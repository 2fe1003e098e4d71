#pragma once

// Include before Highway. On x86 this leaves AVX-512, AVX2 and the baseline: more would cost build
// time. Scalable vectors cannot be held in arrays.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
