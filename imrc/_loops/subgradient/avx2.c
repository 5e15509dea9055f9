#include "solver.h"

#if CHOOSES_AT_RUN_TIME
#pragma GCC target("avx2,fma")
#define LANES 4
#define SOLVE imrc_solve_avx2
#include "steps.h"
#endif
