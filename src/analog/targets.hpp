#pragma once

// Include before Highway. On x86 this leaves AVX-512, AVX2 and the baseline. A file that multiplies
// 16-bit integers also defines HWY_WANT_AVX3_DL, for VNNI.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
