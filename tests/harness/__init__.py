"""What the tests of a deployment share. The benchmarks reach it through a link in their folder."""
