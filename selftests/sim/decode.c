// SPDX-License-Identifier: GPL-2.0-only
/*
 * From words to a program. Each engine holds its own copy of each dimension,
 * and nobody knows what the hardware touches when they disagree, or when a
 * register has a value that no board has run. Such a program is unsafe.
 */
#include "model.h"

#define BLOCKS 3
#define BLOCK_REGISTERS 98

#define TARGET_PC 0x0101
#define TARGET_MARKER 0x0041
#define TARGET_ENABLE 0x0081
#define ENABLE_MATMUL 0x0d

#define WEIGHT_REUSE 0x2000
#define UNGROUPED_LINES 0x20000000

static const struct {
	u16 target, base;
} blocks[BLOCKS] = { { 0x0201, 0x1000 }, { 0x0801, 0x3000 }, { 0x1001, 0x4000 } };

struct registers {
	u32 value[BLOCKS][BLOCK_REGISTERS];
	/* 0 unwritten, 1 written, 2 written and understood */
	u8 state[BLOCKS][BLOCK_REGISTERS];
	struct sim_program *program;
	const char *refusal;
};

/* What the model does not implement must be switched off like this. */
static const struct {
	u16 first, last;
	u32 value;
} constants[] = {
	{ 0x1014, 0x1014, 0x9 }, /* convolution strides */
	{ 0x104c, 0x104c, 0xb }, /* input conversion */
	{ 0x1050, 0x105c, 0x10000 }, { 0x1060, 0x1068, 0 }, /* skipping and padding */
	{ 0x1074, 0x1074, 0 },	     { 0x1078, 0x1078, 0xf000f }, /* bursts */
	{ 0x1100, 0x1104, 0 }, /* weight decompression */
	{ 0x1140, 0x1184, 0 },	     { 0x301c, 0x301c, 0 }, /* truncation */
	{ 0x3030, 0x3030, 0 },	     { 0x4004, 0x4004, 0xe }, /* register groups */
	{ 0x400c, 0x400c, 0x1e4 }, /* from the multipliers to memory */
	{ 0x4014, 0x4014, 0 },	     { 0x4040, 0x4040, 0x53 }, /* bias */
	{ 0x4044, 0x404c, 0 },	     { 0x4054, 0x4054, 0 },
	{ 0x4060, 0x4060, 0x53 }, /* normalisation */
	{ 0x4064, 0x406c, 0 },	     { 0x4070, 0x4070, 0x383 }, /* elementwise operations */
	{ 0x4074, 0x4074, 0 },	     { 0x4078, 0x4078, 1 },
	{ 0x407c, 0x4080, 0 },	     { 0x4084, 0x4084, 1 }, /* output conversion */
	{ 0x4088, 0x4088, 0 },	     { 0x4090, 0x40ac, 0 },
	{ 0x40c4, 0x40c4, 0 },	     { 0x4100, 0x412c, 0 }, /* lookup tables */
};

static const struct {
	u32 precision, data_format, output_sizes;
	u32 input_bits, output_bytes, group;
} types[] = {
	[SIM_INT8] = { 0, 0x80000000, 0x7fe, 8, 4, 32 },
	[SIM_FP16] = { 2, 0xa8000002, 0x36e, 16, 4, 16 },
	[SIM_INT4] = { 6, 0x38000006, 0x7fe, 4, 2, 64 },
};

/* Keeps the first refusal. */
static void require(struct registers *r, bool good, u32 reg, const char *otherwise)
{
	if (good || r->refusal)
		return;
	r->refusal = otherwise;
	r->program->bad_register = reg;
}

static u32 get(struct registers *r, u32 reg)
{
	u32 block = reg < 0x3000 ? 0 : (reg >> 12) - 2, index = (reg & 0xfff) / 4;

	require(r, r->state[block][index], reg, "is left as an earlier program set it");
	r->state[block][index] = 2;
	return r->value[block][index];
}

static void expect_except(struct registers *r, u32 reg, u32 value, u32 free_bits)
{
	require(r, !((get(r, reg) ^ value) & ~free_bits), reg,
		"disagrees with the rest of the program");
}

static void expect(struct registers *r, u32 reg, u32 value)
{
	expect_except(r, reg, value, 0);
}

static void write_register(struct registers *r, u32 target, u32 reg, u32 value)
{
	u32 block, index;

	for (block = 0; block < BLOCKS; block++) {
		index = (reg - blocks[block].base) / 4;
		if (target != blocks[block].target || reg % 4 || index >= BLOCK_REGISTERS)
			continue;
		require(r, !r->state[block][index] || r->value[block][index] == value, reg,
			"is given two values");
		r->value[block][index] = value;
		r->state[block][index] = 1;
		return;
	}
	require(r, false, reg, "is not part of a matmul");
}

static void load(struct registers *r, const u64 *words, u32 count)
{
	struct sim_program *p = r->program;
	u32 i;

	for (i = 0; i < count; i++) {
		u32 target = words[i] >> 48, value = words[i] >> 16, reg = words[i] & 0xffff;

		if (target == TARGET_ENABLE) {
			require(r, reg == 0x8 && value == ENABLE_MATMUL, reg,
				"starts other engines than a matmul's");
			require(r, i && words[i - 1] == (u64)TARGET_MARKER << 48, reg,
				"comes without its marker");
			if (!p->next_address)
				p->next_words = 0;
			return;
		}
		if (target == TARGET_PC && reg == 0x10)
			p->next_address = value;
		else if (target == TARGET_PC && reg == 0x14)
			p->next_words = value ? 2 * ((value & 0xffff) + 1) : 0;
		else if (target > 1 && target != TARGET_MARKER)
			write_register(r, target, reg, value);
	}
	require(r, false, 0x8, "is not among the words fetched, so the program never starts");
}

static void decode_type(struct registers *r, struct sim_program *p)
{
	u32 precision = get(r, 0x100c) >> 4 & 7;

	if (precision == types[SIM_FP16].precision)
		p->type = SIM_FP16;
	else if (precision == types[SIM_INT4].precision)
		p->type = SIM_INT4;
	precision = types[p->type].precision;
	p->input_bits = types[p->type].input_bits;
	p->output_bytes = types[p->type].output_bytes;
	p->group = types[p->type].group;

	expect_except(r, 0x100c, precision << 7 | precision << 4, UNGROUPED_LINES);
	expect_except(r, 0x3010, precision << 8, 0x1);
	expect(r, 0x4010, types[p->type].data_format);
	expect_except(r, 0x4050, types[p->type].output_sizes, p->type == SIM_INT8 ? 0x2 : 0);
}

static void decode_shape(struct registers *r, struct sim_program *p)
{
	u32 x = get(r, 0x1020) >> 16, y = get(r, 0x1020) & 0xffff;
	u32 k = get(r, 0x1088), n = get(r, 0x1038) & 0xffff;

	require(r, x && y && x * y <= 2047, 0x1020, "has no rows, or too many");
	require(r, k && k % 32 == 0 && k <= 16384, 0x1088, "is not a possible K");
	require(r, n && n % p->group == 0 && n <= 8192, 0x1038, "is not a possible N");
	p->width = x;
	p->height = y;
	p->rows = x * y;
	p->k = k;
	p->n = n;

	expect(r, 0x1084, x << 16 | y);
	expect(r, 0x1028, x);
	expect(r, 0x102c, x * y);
	expect(r, 0x3014, (y - 1) << 16 | (x - 1));
	expect(r, 0x1024, (k - 1) << 16 | k);
	expect(r, 0x1034, k * p->input_bits / 8);
	expect(r, 0x1030, k * p->input_bits / 8 * n);
	expect(r, 0x1038, 0x01010000 | n);
	expect(r, 0x3018, n - 1);
	expect(r, 0x403c, (n - 1) * 0x10001);
	expect(r, 0x4058, n - 1);
}

/*
 * An entry holds four atoms. The pixels of a line share their last ones, if those are half empty.
 */
static u32 entries_needed(u32 width, u32 atoms)
{
	u32 rest = atoms % 4;

	return width * (atoms / 4) + (rest ? sim_div_up(width, 4 / rest) : 0);
}

/* The rows are the pixels of an image: a column of them, a line, or lines of 8 or 16 (panels). */
static void decode_fetch(struct registers *r, struct sim_program *p)
{
	u32 atoms = p->k * p->input_bits / 8 / SIM_ATOM;
	u32 banks = get(r, 0x1040), row;
	s32 surface = (s32)(get(r, 0x1080) << 4) >> 4;
	u64 last = 0;

	p->fetch_lines = get(r, 0x100c) & UNGROUPED_LINES ? 1 : 4;
	p->fetch_line_step = get(r, 0x107c);
	require(r, p->height == 1 || p->height % p->fetch_lines == 0, 0x1020,
		"ends inside a group of four lines");
	require(r,
		p->width == 1 || p->height == 1 ||
			(p->fetch_lines == 1 && (p->width == 8 || p->width == 16)),
		0x1020, "is not a panel that a board has run");
	surface += (s32)(p->fetch_lines * p->width);
	require(r, surface > 0 && !(get(r, 0x1080) >> 28), 0x1080, "fetches backwards");
	p->fetch_atom_step = surface;
	for (row = 0; row < p->rows; row++)
		last = sim_max(last, sim_row_start(p, row));
	p->extent[SIM_ACTIVATION] = (last + (u64)(atoms - 1) * p->fetch_atom_step + 1) * SIM_ATOM;
	p->extent[SIM_WEIGHT] = get(r, 0x1030);

	require(r, !(banks & ~(WEIGHT_REUSE | 0xff)), 0x1040, "has bits that no matmul sets");
	p->data_banks = banks & 0xf;
	p->weight_banks = banks >> 4 & 0xf;
	p->reuses_weights = banks & WEIGHT_REUSE;
	p->grains = get(r, 0x1010) >> 4;
	p->line_entries = get(r, 0x1044);
	require(r,
		p->line_entries >= entries_needed(p->width, atoms) &&
			p->line_entries <= p->width * sim_div_up(atoms, 4),
		0x1044, "is not the size of a line");
}

/*
 * The output stage has a cube of its own, in which the rows are one column or one line. Known
 * are the row-major, the native and the batched layout. None leaves a gap.
 */
static void decode_store(struct registers *r, struct sim_program *p)
{
	u32 group_bytes = p->group * p->output_bytes;
	u32 notch = get(r, 0x4038) & 0x1fff;
	bool line = get(r, 0x4030) || p->width > 1;
	u32 x = line ? p->rows : 1, y = p->rows / x;

	p->batched = p->type == SIM_INT4 && y > 1 && !get(r, 0x405c);
	expect(r, 0x4030, x - 1);
	expect(r, 0x4034, y - 1);
	expect(r, 0x405c, p->batched ? 0 : (y - 1) << 16 | (x - 1));
	expect(r, 0x4038, notch * 0x10001);

	p->native_output = !notch;
	p->store_atom_step = get(r, 0x4024);
	p->store_group_step = get(r, 0x40c0);
	p->store_row_step = (notch + 1) * SIM_ATOM;
	if (notch) {
		require(r, x == 1 && notch == p->n / 4 - 1 && (p->type != SIM_INT4 || p->batched),
			0x4038, "is not the length of a row");
		expect(r, 0x4024, SIM_ATOM);
		expect(r, 0x40c0, group_bytes);
	} else {
		require(r, !p->batched, 0x4038, "is not the length of a row");
		/* A line has run with integers only, and a column only after a native input. */
		require(r, p->rows == 1 || (line ? p->type != SIM_FP16 : p->fetch_lines == 4),
			0x4030, "is a native output that no board has run");
		expect(r, 0x4024, p->rows * SIM_ATOM);
		expect(r, 0x40c0, p->rows * group_bytes);
	}
	if (p->batched) {
		require(r, p->rows % 4 == 0, 0x1020, "is not four times the useful rows");
		p->store_row_step = p->store_group_step;
		p->store_group_step *= p->rows;
	}
	p->extent[SIM_OUTPUT] = sim_cell(p, p->rows - 1, p->n - 1) + p->output_bytes;
}

const char *sim_decode(const u64 *words, u32 count, struct sim_program *p)
{
	static const u16 address_registers[SIM_OPERANDS] = { 0x1070, 0x1110, 0x4020 };
	struct registers r = { .program = p };
	u32 i, reg;

	memset(p, 0, sizeof(*p));
	load(&r, words, count);
	decode_type(&r, p);
	decode_shape(&r, p);
	if (r.refusal)
		return r.refusal;
	decode_fetch(&r, p);
	decode_store(&r, p);

	for (i = 0; i < SIM_OPERANDS; i++) {
		p->address[i] = get(&r, address_registers[i]);
		require(&r, p->address[i] % SIM_ATOM == 0, address_registers[i], "is misaligned");
	}
	require(&r, p->next_address % SIM_ATOM == 0, 0x10, "is misaligned");
	for (i = 0; i < SIM_COUNT(constants); i++) {
		for (reg = constants[i].first; reg <= constants[i].last; reg += 4)
			require(&r, get(&r, reg) == constants[i].value, reg,
				"has a value that no board has run");
	}
	for (i = 0; i < BLOCKS; i++) {
		for (reg = 0; reg < BLOCK_REGISTERS; reg++)
			require(&r, r.state[i][reg] != 1, blocks[i].base + 4 * reg,
				"is not part of a matmul");
	}
	return r.refusal;
}
