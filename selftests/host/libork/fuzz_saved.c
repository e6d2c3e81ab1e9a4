// SPDX-License-Identifier: MIT
/* The saved-weight loader, on raw input and on input that is given a right size and checksum. */
#include <ork/ork.h>
#include <sys/param.h>

#include "lib/must.h"
#include "lib/saved.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void load(const uint8_t *saved, size_t size)
{
	struct ork_weight_source source = { 0 };
	struct ork_weight_info info, again;
	struct ork_error error;
	void *values;

	if (ork_saved_describe(saved, size, &info, &error)) {
		MUST(error.code == -EBADMSG);
		return;
	}
	MUST(info.saved_bytes == size);
	values = must_alloc((size_t)info.k * info.n, info.type == ORK_F16 ? 2 : 1);
	MUST(!ork_saved_unpack(saved, size, values, NULL));
	/* Whatever loads is a weight that could have been packed. */
	source =
		(struct ork_weight_source){ info.type, info.k, info.n, info.group, .data = values };
	MUST(!ork_source_describe(&source, &again, NULL));
	MUST(again.resident_bytes == info.resident_bytes);
	free(values);
}

static void load_sealed(const uint8_t *data, size_t size)
{
	uint32_t header[8] = { 0x574b524f, ORK_SAVED_VERSION };
	struct ork_weight_source source;
	struct ork_weight_info info;
	uint8_t *saved;
	size_t body;

	memcpy(header + 2, data, 24);
	source = (struct ork_weight_source){ header[2], header[3], header[4], header[5],
					     .scales = header[7] ? &(float){ 0 } : NULL };
	if (ork_source_describe(&source, &info, NULL) || info.saved_bytes > 1 << 20)
		return;
	body = info.saved_bytes - sizeof(uint64_t);
	saved = must_alloc(info.saved_bytes, 1);
	memcpy(saved, header, sizeof(header));
	memcpy(saved + sizeof(header), data + 24, MIN(size - 24, body - sizeof(header)));
	saved_seal(saved, info.saved_bytes);
	load(saved, info.saved_bytes);
	free(saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	load(data, size);
	if (size >= 24)
		load_sealed(data, size);
	return 0;
}
