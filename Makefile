# make             builds build/pumice and build/libpumice.so
# make setup       installs what the build needs, on Debian or Ubuntu
# make demo        sets up, builds, and cleans a noisy picture on the best device
# make web         builds the npm package and the demo page, and serves that (docs/web.md)
# make web-package only builds them, in build/web
# make test        sets up and runs every check; STAGES="lint c" picks some (docs/testing.md)
# make test-slow   runs the tests that take long or download models
# make fuzz        searches for files that break the readers; TARGETS, SECONDS (docs/fuzzing.md)
# make coverage    runs the C and Python tests, and counts the lines of src/ and cli/ that ran
# make format      formats the C and Python files

.PHONY: all setup demo web web-package test test-slow fuzz coverage format clean

all: build/build.ninja
	cmake --build --preset release

build/build.ninja:
	@cmake --preset release || { echo '`make setup` installs what the build needs.' >&2; exit 1; }

setup:
	@tools/setup build

demo: setup
	@$(MAKE) --no-print-directory all
	build/pumice run examples/denoise/denoise.param -i examples/denoise/noisy.png --png -o build/demo
	@echo 'Before: examples/denoise/noisy.png'
	@echo 'After:  build/demo/0_clean.png'

web-package:
	@tools/setup web
	cmake --preset web
	cmake --build --preset web

PORT ?= 8000
web: web-package
	@echo 'Open http://localhost:$(PORT)/'
	@python3 -m http.server --bind 127.0.0.1 --directory build/web/demo $(PORT)

test:
	@tools/setup test
	@.venv/bin/python tools/check.py $(STAGES)

test-slow:
	@tools/setup test
	@tools/setup slow
	@.venv/bin/python tools/check.py slow

SECONDS ?= 600
fuzz: all
	@tools/setup test
	@tools/setup fuzz
	cmake --preset fuzz
	cmake --build --preset fuzz
	@PUMICE=$(CURDIR)/build/pumice .venv/bin/python tools/fuzz.py --seconds $(SECONDS) $(TARGETS)

coverage:
	@tools/setup test
	@.venv/bin/python tools/check.py coverage

format:
	@tools/setup test
	@.venv/bin/python tools/check.py format

clean:
	rm -rf build
