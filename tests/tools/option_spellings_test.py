"""What tools/lint takes for the spelling of an option."""

import unittest

from tools.option_spellings import spellings

SOURCE = """// It follows --seed.
for (char quote = '"'; count > 0; --count) Print("a \\"b\\"", --depth, "-- c");
Refuse("--min-sites: it is too large");
const char* page = R"css(:root { --faint: #888 } a { color: var(--faint) }
Give --out.)css";
"""


class Spellings(unittest.TestCase):
    def test_cpp_is_searched_in_comments_and_strings_only(self):
        found = list(spellings(SOURCE, is_cpp=True))
        self.assertEqual(found, [(1, "--seed"), (3, "--min-sites"), (5, "--out")])

    def test_python_is_searched_everywhere(self):
        found = list(spellings('"""Samples as\n--cohort does."""\n', is_cpp=False))
        self.assertEqual(found, [(2, "--cohort")])
