// SPDX-License-Identifier: MIT
/*
 * A .npy file is a magic string, a version, the length of a header, the header
 * and the values. The header is a Python literal such as
 * {'descr': '<f2', 'fortran_order': False, 'shape': (3, 4), }
 */
#include "npy.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "input.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
/* NumPy's own headers take 128 bytes, for any array that can be multiplied. */
#define MAX_HEADER_BYTES (1U << 20)
#define HEADER_ALIGN 64
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')
#define WRONG_TYPE "; ork multiplies int8 or floats, so convert it with astype()"

static const struct {
	const char *name;
	const char *code;
	size_t size;
} types[] = {
	[NPY_INT8] = { "int8", "i1", 1 },	[NPY_FLOAT16] = { "float16", "f2", 2 },
	[NPY_FLOAT32] = { "float32", "f4", 4 }, [NPY_FLOAT64] = { "float64", "f8", 8 },
	[NPY_INT32] = { "int32", "i4", 4 },
};

const char *npy_type_name(enum npy_type type)
{
	return types[type].name;
}

size_t npy_item_size(enum npy_type type)
{
	return types[type].size;
}

struct header {
	char descr[32];
	bool structured;
	bool fortran_order;
	unsigned int rank;
	unsigned long long shape[2];
};

/* Each take function moves @at past what it finds, or returns false. */
static bool take(const char **at, const char *token)
{
	*at += strspn(*at, " \t\r\n");
	if (strncmp(*at, token, strlen(token)) != 0)
		return false;
	*at += strlen(token);
	return true;
}

/* Printable ones only, since they may end up in a message. */
static bool take_string(const char **at, char *string, size_t size)
{
	size_t length = 0;
	char quote;

	if (!take(at, "'") && !take(at, "\""))
		return false;
	for (quote = (*at)[-1]; **at != quote; ++*at) {
		if (length == size - 1 || !isprint((unsigned char)**at))
			return false;
		string[length++] = **at;
	}
	string[length] = '\0';
	++*at;
	return true;
}

static bool take_shape(const char **at, struct header *header)
{
	if (!take(at, "("))
		return false;
	while (!take(at, ")")) {
		unsigned long long length;
		char *end;

		if (!isdigit((unsigned char)**at))
			return false;
		length = strtoull(*at, &end, 10);
		if (header->rank < 2)
			header->shape[header->rank] = length;
		header->rank++;
		*at = end;
		take(at, "L"); /* Python 2's long */
		if (!take(at, ","))
			return take(at, ")");
	}
	return true;
}

enum {
	DESCR = 1,
	FORTRAN_ORDER = 2,
	SHAPE = 4
};

/* Returns which key it was, or 0. */
static unsigned int take_entry(const char **at, struct header *header)
{
	char key[16];

	if (!take_string(at, key, sizeof(key)) || !take(at, ":"))
		return 0;
	if (!strcmp(key, "descr")) {
		header->structured = take(at, "[");
		if (header->structured)
			return 0;
		return take_string(at, header->descr, sizeof(header->descr)) ? DESCR : 0;
	}
	if (!strcmp(key, "fortran_order")) {
		header->fortran_order = take(at, "True");
		return header->fortran_order || take(at, "False") ? FORTRAN_ORDER : 0;
	}
	return !strcmp(key, "shape") && take_shape(at, header) ? SHAPE : 0;
}

static bool take_header(const char **at, struct header *header)
{
	unsigned int seen = 0;
	bool more = true;

	if (!take(at, "{"))
		return false;
	while (!take(at, "}")) {
		unsigned int key = more ? take_entry(at, header) : 0;

		if (!key || seen & key)
			return false;
		seen |= key;
		more = take(at, ",");
	}
	return take(at, "") && seen == (DESCR | FORTRAN_ORDER | SHAPE);
}

static int read_header_size(FILE *file, size_t *size, struct ork_error *err)
{
	unsigned char start[MAGIC_BYTES + 2] = { 0 }, *length;
	size_t got = fread(start, 1, sizeof(start), file), width;
	unsigned int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];

	if (ferror(file))
		return input_reject(err, "%s", strerror(errno));
	if (!got)
		return input_reject(err, "the file is empty");
	if (!memcmp(start, "PK\3\4", 4))
		return input_reject(err,
				    "a .npz archive, not a .npy file; write it with numpy.save()");
	if (memcmp(start, MAGIC, got < MAGIC_BYTES ? got : MAGIC_BYTES) != 0)
		return input_reject(err, "not a .npy file; write it with numpy.save()");
	if (got < sizeof(start))
		return input_reject(err, "truncated: the file has only %zu bytes", got);
	if (major < 1 || major > 3 || minor)
		return input_reject(err, "format version %u.%u; ork reads 1.0 to 3.0", major,
				    minor);

	width = major == 1 ? 2 : 4;
	length = input_read(file, width, "the header's length", err);
	if (!length)
		return err->code;
	for (*size = 0; width--;)
		*size = *size << 8 | length[width];
	free(length);
	if (*size > MAX_HEADER_BYTES)
		return input_reject(err, "a header of %zu bytes is over the limit of %u", *size,
				    MAX_HEADER_BYTES);
	return 0;
}

static int read_header(FILE *file, struct header *header, struct ork_error *err)
{
	size_t size = 0, parsed;
	const char *at;
	char *text;
	bool good;

	if (read_header_size(file, &size, err))
		return err->code;
	text = input_read(file, size, "the header", err);
	if (!text)
		return err->code;
	at = text;
	good = take_header(&at, header);
	parsed = (size_t)(at - text);
	free(text);
	if (header->structured)
		return input_reject(err, "holds records" WRONG_TYPE);
	if (!good || parsed != size)
		return input_reject(err, "the header is malformed, at its byte %zu", parsed);
	return 0;
}

static int decode_type(const char *descr, enum npy_type *type, struct ork_error *err)
{
	static const char *const kinds[] = { "int", "uint", "float", "complex" };
	const char *code = descr + (*descr && strchr("<>=|", *descr));

	for (*type = NPY_INT8; *type <= NPY_FLOAT64; ++*type)
		if (!strcmp(code, types[*type].code))
			return 0;
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		if (*code == *kinds[i] && isdigit((unsigned char)code[1]))
			return input_reject(err, "holds %s%lu ('%s')" WRONG_TYPE, kinds[i],
					    strtoul(code + 1, NULL, 10) * 8, descr);
	return input_reject(err, "holds type '%s'" WRONG_TYPE, descr);
}

static int decode_shape(const struct header *header, struct npy *array, struct ork_error *err)
{
	if (header->rank < 1 || header->rank > 2)
		return input_reject(err, "has %u dimensions; ork multiplies vectors and matrices",
				    header->rank);
	array->rank = header->rank;
	for (int i = 0; i < 2; i++) {
		if (!header->shape[i])
			return input_reject(err, "the array is empty: a dimension is 0");
		if (header->shape[i] > INT32_MAX)
			return input_reject(err, "a dimension is over the limit of %d", INT32_MAX);
		array->shape[i] = (uint32_t)header->shape[i];
	}
	return 0;
}

/* In strips, so that both sides stay in the cache. */
static int to_c_order(struct npy *array, struct ork_error *err)
{
	size_t rows = array->shape[0], columns = array->shape[1], size = types[array->type].size;
	const size_t strip = 64;
	char *from = array->data, *to = malloc(rows * columns * size);

	if (!to)
		return input_reject(err, "out of memory for a copy in C order");
	for (size_t first = 0; first < columns; first += strip)
		for (size_t r = 0; r < rows; r++)
			for (size_t c = first; c < columns && c < first + strip; c++)
				memcpy(to + (r * columns + c) * size, from + (c * rows + r) * size,
				       size);
	free(from);
	array->data = to;
	return 0;
}

static void swap_bytes(char *values, size_t bytes, size_t item_size)
{
	for (char *item = values; item < values + bytes; item += item_size) {
		for (char *low = item, *high = item + item_size - 1; low < high; low++, high--) {
			char byte = *low;

			*low = *high;
			*high = byte;
		}
	}
}

int npy_read(FILE *file, struct npy *array, struct ork_error *err)
{
	struct header header = { .shape = { 1, 1 } };
	size_t bytes;

	array->data = NULL;
	if (read_header(file, &header, err) || decode_type(header.descr, &array->type, err) ||
	    decode_shape(&header, array, err))
		return err->code;
	if (__builtin_mul_overflow((size_t)array->shape[0] * array->shape[1],
				   types[array->type].size, &bytes))
		return input_reject(err, "the array is larger than any memory");
	array->data = input_read(file, bytes, "the array", err);
	if (!array->data)
		return err->code;
	if (fgetc(file) != EOF)
		return input_reject(err,
				    "more data follows the array; save one array in each file");

	if (strchr("<>", *header.descr) && *header.descr != NATIVE_ORDER)
		swap_bytes(array->data, bytes, types[array->type].size);
	return header.fortran_order ? to_c_order(array, err) : 0;
}

void npy_write(FILE *file, const struct npy *array)
{
	/* Version 1.0. Two dimensions of ten digits still fit. */
	const int header_bytes = 2 * HEADER_ALIGN - MAGIC_BYTES - 4;
	char shape[32] = "", header[2 * HEADER_ALIGN];

	if (array->rank == 2)
		snprintf(shape, sizeof(shape), "%u, %u", array->shape[0], array->shape[1]);
	else if (array->rank == 1)
		snprintf(shape, sizeof(shape), "%u,", array->shape[0]);
	snprintf(header, sizeof(header),
		 "{'descr': '%c%s', 'fortran_order': False, 'shape': (%s), }", NATIVE_ORDER,
		 types[array->type].code, shape);
	fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, header_bytes, 0, header_bytes - 1, header);
	fwrite(array->data, types[array->type].size, (size_t)array->shape[0] * array->shape[1],
	       file);
}
