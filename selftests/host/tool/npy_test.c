// SPDX-License-Identifier: MIT
/* The .npy reader and writer, on files that are put together here. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

#include "libork/tools/npy.h"
#include "lib/random.h"
#include "expect.h"

#define HEADER(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape ", }"

struct file {
	FILE *stream;
	char *bytes;
	size_t size;
};

/* Pads the header to @align as NumPy does: to 64 today, and to 16 before version 1.14. */
static void begin(struct file *file, int version, const char *header, size_t align)
{
	size_t width = version == 1 ? 2 : 4, length = strlen(header) + 1;

	length += (align - (8 + width + length) % align) % align;
	file->stream = open_memstream(&file->bytes, &file->size);
	fprintf(file->stream, "\x93NUMPY%c%c", version, 0);
	for (size_t i = 0; i < width; i++)
		fputc((int)(length >> 8 * i & 0xff), file->stream);
	fprintf(file->stream, "%-*s\n", (int)length - 1, header);
}

static int read_bytes(const void *bytes, size_t size, struct npy *array, struct ork_error *err)
{
	FILE *stream = size ? fmemopen((void *)bytes, size, "rb") : fopen("/dev/null", "rb");
	int ret = npy_read(stream, array, err);

	fclose(stream);
	return ret;
}

static int finish(struct file *file, struct npy *array, struct ork_error *err)
{
	int ret;

	fclose(file->stream);
	ret = read_bytes(file->bytes, file->size, array, err);
	free(file->bytes);
	return ret;
}

static void check_variant(int version, const char *descr, bool fortran, size_t rows, size_t columns)
{
	size_t count = rows * columns;
	size_t size = descr[strlen(descr) - 1] - '0';
	uint8_t *values = calloc(count, size);
	struct rng rng = { count };
	struct ork_error err;
	struct npy array;
	struct file file;
	char header[128];

	rng_fill_i8(&rng, (int8_t *)values, count * size);
	snprintf(header, sizeof(header),
		 "{'descr': '%s', 'fortran_order': %s, 'shape': (%zu, %zu), }", descr,
		 fortran ? "True" : "False", rows, columns);
	begin(&file, version, header, version == 1 && fortran ? 16 : 64);
	for (size_t i = 0; i < count; i++) {
		const uint8_t *value =
			values + size * (fortran ? i % rows * columns + i / rows : i);

		for (size_t byte = 0; byte < size; byte++)
			fputc(value[*descr == '>' ? size - 1 - byte : byte], file.stream);
	}

	assert_int_equal(finish(&file, &array, &err), 0);
	assert_int_equal(npy_item_size(array.type), size);
	assert_int_equal(array.rank, 2);
	assert_int_equal(array.shape[0], rows);
	assert_int_equal(array.shape[1], columns);
	assert_true(!memcmp(array.data, values, count * size));
	free(array.data);
	free(values);
}

static void reads_every_version_order_and_size(void **state)
{
	static const char *const descrs[] = { "|i1", "<i1", ">i1", "i1",  "<f2",
					      ">f2", "<f4", ">f4", "<f8", ">f8" };
	static const size_t shapes[][2] = {
		{ 1, 1 }, { 1, 7 }, { 7, 1 }, { 33, 129 }, { 301, 257 }
	};

	(void)state;
	for (int version = 1; version <= 3; version++)
		for (size_t d = 0; d < COUNT(descrs); d++)
			for (size_t s = 0; s < 2 * COUNT(shapes); s++)
				check_variant(version, descrs[d], s % 2, shapes[s / 2][0],
					      shapes[s / 2][1]);
}

static void reads_other_writers_headers(void **state)
{
	static const char *const headers[] = {
		HEADER("'|i1'", "(3,)"),
		HEADER("'|i1'", "(3L,)"),
		"{'descr': '|i1', 'fortran_order': True, 'shape': (3,)}",
		"{\"shape\":(3,),\"fortran_order\":False,\"descr\":\"|i1\"}",
		" { 'descr' : '|i1' ,\n\t'fortran_order' : False , 'shape' : ( 3 , ) , } ",
	};
	struct ork_error err;
	struct npy array;
	struct file file;

	(void)state;
	for (size_t i = 0; i < COUNT(headers); i++) {
		begin(&file, 1, headers[i], 1);
		fputs("abc", file.stream);
		assert_int_equal(finish(&file, &array, &err), 0);
		assert_int_equal(array.rank, 1);
		assert_int_equal(array.shape[0], 3);
		assert_memory_equal(array.data, "abc", 3);
		free(array.data);
	}
}

static void names_what_is_wrong_with_a_header(void **state)
{
	static const char *const cases[][2] = {
		{ HEADER("'<i4'", "(1, 1)"), "holds int32" },
		{ HEADER("'<f16'", "(1, 1)"), "holds float128" },
		{ HEADER("'<f8'", "(2147483647, 2147483647)"), "larger than any memory" },
		{ HEADER("'>i8'", "(1, 1)"), "holds int64" },
		{ HEADER("'|u1'", "(2, 2)"), "holds uint8" },
		{ HEADER("'|O'", "(2, 2)"), "holds type '|O'" },
		{ HEADER("''", "(2, 2)"), "holds type ''" },
		{ HEADER("[('x', '|i1')]", "(4,)"), "holds records" },
		{ HEADER("'|i1'", "()"), "has 0 dimensions" },
		{ HEADER("'|i1'", "(1, 2, 2)"), "has 3 dimensions" },
		{ HEADER("'|i1'", "(0, 4)"), "empty" },
		{ HEADER("'|i1'", "(3,)"), "more data follows" },
		{ HEADER("'|i1'", "(5,)"), "needs 5 bytes, but has 4" },
		{ HEADER("'<f2'", "(2147483647, 2147483647)"), "truncated" },
		{ HEADER("'|i1'", "(4294967297, 4)"), "over the limit" },
		{ HEADER("'|i1'", "(99999999999999999999999, 1)"), "over the limit" },
		{ HEADER("'|i1'", "(-2, -2)"), "malformed" },
		{ HEADER("'|i1'", "(2 2)"), "malformed" },
		{ HEADER("'\033[2J'", "(4,)"), "malformed" },
		{ HEADER("'|i1'", "(4,)") "x", "malformed" },
		{ HEADER("'|i1'", "(4,), 'shape': (1,)"), "malformed" },
		{ HEADER("'|i1'", "(4,), 'more': 1"), "malformed" },
		{ "{'descr': '|i1', 'shape': (4,)}", "malformed" },
		{ "{'descr': '|i1", "malformed" },
	};
	struct ork_error err;
	struct npy array;
	struct file file;

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		begin(&file, 1, cases[i][0], 64);
		fputs("abcd", file.stream);
		assert_fails(finish(&file, &array, &err), EBADMSG, cases[i][1]);
		free(array.data);
	}
}

static void names_other_kinds_of_file(void **state)
{
	struct ork_error err;
	struct npy array;

	(void)state;
	assert_fails(read_bytes("", 0, &array, &err), EBADMSG, "empty");
	assert_fails(read_bytes("1,2\n3,4\n", 8, &array, &err), EBADMSG, "not a .npy file");
	assert_fails(read_bytes("PK\3\4....", 8, &array, &err), EBADMSG, ".npz");
	assert_fails(read_bytes("\x93NUMPY\4\0", 8, &array, &err), EBADMSG, "version 4.0");
	assert_fails(read_bytes("\x93NUMPY\2\0\xff\xff\xff\xff", 12, &array, &err), EBADMSG,
		     "4294967295 bytes is over the limit");
}

static void every_truncation_is_called_one(void **state)
{
	struct ork_error err;
	struct npy array;
	struct file file;

	(void)state;
	begin(&file, 2, HEADER("'<f2'", "(2, 3)"), 64);
	fputs("aabbccddeeff", file.stream);
	fclose(file.stream);
	for (size_t size = 1; size < file.size; size++)
		assert_fails(read_bytes(file.bytes, size, &array, &err), EBADMSG, "truncated");
	free(file.bytes);
}

static void writes_what_numpy_would(void **state)
{
	static const int32_t values[] = { 1, -2, 3, -4, 5, -6 };
	static const struct {
		struct npy array;
		const char *header;
	} cases[] = {
		{ { NPY_INT32, 2, { 2, 3 }, (void *)values }, HEADER("'<i4'", "(2, 3)") },
		{ { NPY_FLOAT32, 1, { 6, 1 }, (void *)values }, HEADER("'<f4'", "(6,)") },
		{ { NPY_INT32, 0, { 1, 1 }, (void *)values }, HEADER("'<i4'", "()") },
	};

	(void)state;
	for (size_t i = 0; i < COUNT(cases); i++) {
		const struct npy *array = &cases[i].array;
		struct file want, got;

		begin(&want, 1, cases[i].header, 128);
		fwrite(values, sizeof(*values), (size_t)array->shape[0] * array->shape[1],
		       want.stream);
		fclose(want.stream);
		got.stream = open_memstream(&got.bytes, &got.size);
		npy_write(got.stream, array);
		fclose(got.stream);
		assert_int_equal(got.size, want.size);
		assert_memory_equal(got.bytes, want.bytes, want.size);
		free(got.bytes);
		free(want.bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_every_version_order_and_size),
		cmocka_unit_test(reads_other_writers_headers),
		cmocka_unit_test(names_what_is_wrong_with_a_header),
		cmocka_unit_test(names_other_kinds_of_file),
		cmocka_unit_test(every_truncation_is_called_one),
		cmocka_unit_test(writes_what_numpy_would),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
