// A GoogleTest program for test_checks.py, which expects this reason in the list of tests that did not run.
#include <gtest/gtest.h>

TEST(Sample, Skips) { GTEST_SKIP() << "it needs a GPU"; }
