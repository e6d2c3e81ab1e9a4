/* SPDX-License-Identifier: MIT */
/* NumPy's .npy files. */
#ifndef ORK_TOOLS_NPY_H
#define ORK_TOOLS_NPY_H

#include <ork/error.h>
#include <stdint.h>
#include <stdio.h>

enum npy_type {
	NPY_INT8,
	NPY_FLOAT16,
	NPY_FLOAT32,
	NPY_FLOAT64,
	NPY_INT32
};

/* In C order and this machine's byte order. */
struct npy {
	enum npy_type type;
	unsigned int rank;
	uint32_t shape[2]; /* 1 past the rank */
	void *data;
};

const char *npy_type_name(enum npy_type type);
size_t npy_item_size(enum npy_type type);
/* Reads a vector or a matrix of int8 or of floats. The caller frees its data. */
int npy_read(FILE *file, struct npy *array, struct ork_error *err);
/* Errors stay in @file. */
void npy_write(FILE *file, const struct npy *array);

#endif /* ORK_TOOLS_NPY_H */
