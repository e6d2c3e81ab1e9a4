#include "bench.h"
void bench_loops(void)
{
}
