/* A library with no wc_* symbol: the prefix is missing. */
int row_sum(void) { return 0; }
