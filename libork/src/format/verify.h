/* SPDX-License-Identifier: MIT */
/* Compares the checksums that unpacking found with those that packing predicted. */
#ifndef ORK_FORMAT_VERIFY_H
#define ORK_FORMAT_VERIFY_H

#include "format/unpack_c.h"

/* For all @count patches of one block, once they are unpacked. @totals takes one for each row. */
bool ork_verify(const struct ork_results *out, const struct ork_patch *patches, size_t count,
		union ork_checksum *totals);

#endif /* ORK_FORMAT_VERIFY_H */
