#include "solver.h"

#if CHOOSES_AT_RUN_TIME
#pragma GCC target("avx512f,avx512dq,bmi")
#define LANES 8
#define SOLVE imrc_solve_avx512
#include "steps.h"
#endif
