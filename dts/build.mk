# SPDX-License-Identifier: MIT

$(O)/dts/%.dtbo: dts/%.dts
	@mkdir -p $(@D)
	dtc -@ -I dts -O dtb -o $@ $<
