// SPDX-License-Identifier: MIT
/* The importance matrix: how loud each input of each weight is, and so which weights suit int4. */
#include <math.h>
#include <search.h>
#include <sys/stat.h>

#include "backend.h"

#define SETTING "GGML_ORK_IMATRIX"
#define REMEDY "make one with 'llama-imatrix -m MODEL -f TEXT -o imatrix.gguf'"
#define SUMS ".in_sum2"
/* Of mean squares, over their median. An input beyond this magnifies int4's error too much. */
#define LOUD 10000

/* int4 costs these the most: the output layer, and whatever makes the attention's values. */
static const char *const delicate[] = { "output.weight", "token_embd.weight" };
static const char *const delicate_kinds[] = { ".attn_v.", ".attn_qkv.", ".attn_kv_b.",
					      ".attn_v_b." };

/* A tree of tensors that are named like their weights, with a row for each matrix of those. */
static void *entries;

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct ggml_tensor *)left)->name,
		      ((const struct ggml_tensor *)right)->name);
}

static const struct ggml_tensor *entry_of(const struct ggml_tensor *weight)
{
	struct ggml_tensor **found = tfind(weight, &entries, by_name);

	return found ? *found : NULL;
}

/* Where the name's ending begins, if the tensor holds sums of squares. */
static char *ending_of(struct ggml_tensor *tensor)
{
	char *dot = strrchr(tensor->name, '.');

	return dot && !strcmp(dot, SUMS) && tensor->type == GGML_TYPE_F32 ? dot : NULL;
}

static bool read_tensors(const char *path, bool with_data, struct ggml_context **tensors,
			 struct ork_error *err)
{
	struct gguf_context *file =
		ggml.gguf_init_from_file(path, (struct gguf_init_params){ !with_data, tensors });

	if (!file)
		return fail(err, "%s is cut short or damaged; fetch it again, or " REMEDY, path);
	ggml.gguf_free(file);
	return true;
}

/* Before its data is read, which for a model given by mistake would fill the memory. */
static bool looks_right(const char *path, struct ork_error *err)
{
	FILE *file = fopen(path, "re");
	struct ggml_context *tensors;
	bool has_sums = false, is_gguf;
	struct stat status = { 0 };
	double bytes = 0;
	char magic[4];

	if (!file)
		return fail(err, "cannot open %s: %s; " REMEDY, path, strerror(errno));
	is_gguf = !fstat(fileno(file), &status) && fread(magic, sizeof(magic), 1, file) &&
		  !memcmp(magic, "GGUF", sizeof(magic));
	fclose(file);
	if (!is_gguf)
		return fail(
			err,
			"%s is no GGUF file; convert the older .dat format with 'llama-imatrix -m MODEL --in-file OLD -o imatrix.gguf'",
			path);
	if (!read_tensors(path, false, &tensors, err))
		return false;
	for (struct ggml_tensor *t = ggml.get_first_tensor(tensors); t;
	     t = ggml.get_next_tensor(tensors, t)) {
		has_sums |= ending_of(t) != NULL;
		bytes += (double)ggml.nbytes(t);
	}
	ggml.free(tensors);
	if (!has_sums)
		return fail(err, "%s is no importance matrix; " REMEDY, path);
	return bytes <= (double)status.st_size ||
	       fail(err, "%s is cut short; fetch it again, or " REMEDY, path);
}

static bool is_sound(const struct ggml_tensor *entry)
{
	const float *sums = entry->data;

	for (int64_t i = 0, count = ggml.nelements(entry); i < count; i++)
		if (!isfinite(sums[i]) || sums[i] < 0)
			return false;
	return true;
}

static bool load(const char *path, struct ork_error *err)
{
	struct ggml_context *tensors;
	struct ggml_tensor *t;

	if (!looks_right(path, err) || !read_tensors(path, true, &tensors, err))
		return false;
	for (t = ggml.get_first_tensor(tensors); t; t = ggml.get_next_tensor(tensors, t)) {
		if (ending_of(t) && !is_sound(t)) {
			(void)fail(err,
				   "%s has a NaN, an infinity or a negative sum in '%s'; " REMEDY,
				   path, t->name);
			ggml.free(tensors);
			return false;
		}
	}
	for (t = ggml.get_first_tensor(tensors); t; t = ggml.get_next_tensor(tensors, t)) {
		char *ending = ending_of(t);

		if (ending) {
			*ending = '\0';
			checked(tsearch(t, &entries, by_name));
		}
	}
	return true;
}

void imatrix_open(void)
{
	const char *path = getenv(SETTING) ?: "";
	struct ork_error err;

	if (npu.int4 && !*path)
		report_no_int4("it needs " SETTING "=FILE; " REMEDY);
	else if (!npu.int4 && *path)
		report_no_int4(SETTING " needs GGML_ORK_PRECISION=int4 beside it");
	else if (*path && !load(path, &err))
		report_no_int4(err.message);
}

static bool fits(const struct ggml_tensor *entry, const struct ggml_tensor *weight)
{
	int64_t count = ggml.nelements(entry);

	return count == weight->ne[0] || count == weight->ne[0] * weight->ne[2] * weight->ne[3];
}

/* NULL unless @node multiplies by a weight that may yet be int4. */
static struct home *candidate(const struct ggml_tensor *node)
{
	struct home *home = node->src[0] && node->src[1] ? home_of(node->src[0]) : NULL;

	return home && home->calibration != CALIBRATION_REFUSED &&
			       (is_op(node, "MUL_MAT") || is_op(node, "MUL_MAT_ID"))
		       ? home
		       : NULL;
}

static void refuse(const struct ggml_cgraph *graph, const char *reason)
{
	report_no_int4(reason);
	for (int i = 0; i < graph->n_nodes; i++) {
		struct home *home = candidate(graph->nodes[i]);

		if (home)
			home->calibration = CALIBRATION_REFUSED;
	}
}

bool imatrix_judge(const struct pass *pass)
{
	bool has_weights = false, known = false;
	struct ork_error err;

	for (int i = 0; entries && i < pass->graph->n_nodes; i++) {
		const struct ggml_tensor *weight = pass->graph->nodes[i]->src[0], *entry;
		struct home *home = candidate(pass->graph->nodes[i]);

		entry = home ? entry_of(weight) : NULL;
		if (entry && pass->narrow) {
			refuse(pass->graph,
			       "the model has few bits already, and the errors would add; take its Q8_0, BF16 or F16 file");
			return false;
		}
		if (entry && !fits(entry, weight)) {
			(void)fail(&err,
				   SETTING " is another model's: it does not fit '%s'; " REMEDY,
				   weight->name);
			refuse(pass->graph, err.message);
			return false;
		}
		if (entry)
			home->calibration = CALIBRATED;
		has_weights |= home != NULL;
	}
	for (const struct home *home = homes; home; home = home->next)
		known |= home->calibration != UNCALIBRATED;
	if (has_weights && !known)
		report_no_int4(SETTING
			       " is another model's: it names none of these weights; " REMEDY);
	return true;
}

static bool is_delicate(const struct ggml_tensor *weight)
{
	for (size_t i = 0; i < ARRAY_SIZE(delicate); i++)
		if (!strcmp(weight->name, delicate[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(delicate_kinds); i++)
		if (strstr(weight->name, delicate_kinds[i]))
			return true;
	return is_narrow((double)ggml.nbytes(weight), (double)ggml.nelements(weight));
}

/* So is an expert that no token of the calibration chose, whose sums are all 0. */
static bool is_loud(const float *sums, int64_t count)
{
	int64_t quiet = 0;
	float most = 0;

	for (int64_t k = 0; k < count; k++)
		most = MAX(most, sums[k]);
	for (int64_t k = 0; k < count; k++)
		quiet += sums[k] <= most / LOUD;
	return 2 * quiet > count;
}

const float *imatrix_sums(const struct home *home, const struct ggml_tensor *weight, int64_t matrix)
{
	const struct ggml_tensor *entry = home->calibration == CALIBRATED ? entry_of(weight) : NULL;
	const float *sums;

	if (!entry || !fits(entry, weight) || is_delicate(weight))
		return NULL;
	sums = (const float *)entry->data + matrix * weight->ne[0] % ggml.nelements(entry);
	return is_loud(sums, weight->ne[0]) ? NULL : sums;
}
