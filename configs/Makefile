# An experiment: tune with several learners and seeds, decode the test set with each result, and tabulate.
#
#   make -f configs/Makefile -j2
#   make -f configs/Makefile -j8 CONFIG=moses.yaml TEST=test.de TEST_REF=test.en ALGOS='mert mira' SEEDS='1 2 3'
#
# Each run has its own folder, and each file appears whole or not at all, so a make that was killed can be run again.
# After a change of config or data, choose another OUT.

here := $(dir $(lastword $(MAKEFILE_LIST)))

HFTUNE   = hftune
CONFIG   = $(here)sample-decoder.yaml
TEST     = $(here)../sample_data/test.src
TEST_REF = $(here)../sample_data/test.ref $(here)../sample_data/test.ref2
ALGOS    = auto batch-mira mert
SEEDS    = 1 2
OUT      = experiment
TUNE_FLAGS =
EVAL_FLAGS = --tokenize none

runs := $(foreach algo,$(ALGOS),$(foreach seed,$(SEEDS),$(algo).$(seed)))
scores := $(foreach run,start $(runs),$(OUT)/$(run).score)

.PHONY: all
.SECONDARY:

# Printed from the scores each time, so that it follows ALGOS and SEEDS.
all: $(scores)
	@{ printf 'system'; for seed in $(SEEDS); do printf '\tseed %s' $$seed; done; printf '\tmean\n'; \
	  for algo in start $(ALGOS); do \
	    for seed in $(SEEDS); do \
	      if [ $$algo = start ]; then cat $(OUT)/start.score; else cat $(OUT)/$$algo.$$seed.score; fi; \
	    done | sed 's/^[^=]* = \([-0-9.]*\).*/\1/' | LC_ALL=C awk -v algo=$$algo \
	      '{ row = row "\t" $$1; sum += $$1 } END { printf "%s%s\t%.2f\n", algo, row, sum / NR }'; \
	  done; } > $(OUT)/table.tmp
	@mv $(OUT)/table.tmp $(OUT)/table.tsv && cat $(OUT)/table.tsv

$(OUT)/%.weights: | $(OUT)
	$(HFTUNE) tune $(CONFIG) $(TUNE_FLAGS) --algo $(basename $*) --seed $(subst .,,$(suffix $*)) \
	  --work-dir $(OUT)/$*.run -o $@ 2> $(OUT)/$*.log || { cat $(OUT)/$*.log >&2; exit 1; }

$(OUT)/start.nbest: | $(OUT)
	$(HFTUNE) decode-nbest $(CONFIG) --input $(TEST) -k 1 > $@.tmp && mv $@.tmp $@

$(OUT)/%.nbest: $(OUT)/%.weights
	$(HFTUNE) decode-nbest $(CONFIG) --input $(TEST) -k 1 -w $< > $@.tmp && mv $@.tmp $@

$(OUT)/%.score: $(OUT)/%.nbest
	$(HFTUNE) eval --nbest $< $(addprefix --ref=,$(TEST_REF)) $(EVAL_FLAGS) > $@.tmp && mv $@.tmp $@

$(OUT):
	mkdir -p $@
