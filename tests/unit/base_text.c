#include "support/suite.h"

START_TEST(control_characters_and_invalid_utf8_are_spelt_out)
{
	ck_assert_str_eq(gm_printable(pool, "a\033[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
	ck_assert_str_eq(gm_printable(pool, "\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe2\x82"),
			 "\\xc2\\x9b \\xc0\\xaf \\xed\\xa0\\x80 \\xe2\\x82");
	ck_assert_str_eq(gm_printable(pool, "grün €😀"), "grün €😀");
}
END_TEST

START_TEST(shell_words_are_quoted_when_they_need_it)
{
	ck_assert_str_eq(gm_shell_word(pool, "/usr/lib-1.0"), "/usr/lib-1.0");
	ck_assert_str_eq(gm_shell_word(pool, ""), "''");
	ck_assert_str_eq(gm_shell_word(pool, "it's $HOME"), "'it'\\''s $HOME'");
}
END_TEST

START_TEST(lines_keep_their_numbers_and_pieces_do_not)
{
	const struct gm_strings lines = gm_lines(pool, "a\r\n\nb"),
				pieces = gm_split(pool, " a  b ", " ");

	ck_assert_str_eq(gm_join(pool, &lines, "|"), "a\r||b");
	ck_assert_str_eq(gm_join(pool, &pieces, "|"), "a|b");
	ck_assert_uint_eq(gm_lines(pool, NULL).count, 0);
}
END_TEST

START_TEST(numbers_are_whole_and_unsigned)
{
	uint64_t number = 0;

	ck_assert(gm_parse_number("0x10de", 16, &number) && number == 0x10de);
	for (const char *const *text = GM_LIST("", "-1", " 1", "1x", "99999999999999999999"); *text;
	     text++)
		ck_assert_msg(!gm_parse_number(*text, 10, &number), "took '%s'", *text);
}
END_TEST

SUITE(control_characters_and_invalid_utf8_are_spelt_out, shell_words_are_quoted_when_they_need_it,
      lines_keep_their_numbers_and_pieces_do_not, numbers_are_whole_and_unsigned)
