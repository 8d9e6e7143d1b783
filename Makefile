# Each target sets up .venv first, if need be. `make help` lists them.

PYTHON ?= python3
AGENT ?= poly
MDP ?= polyathlon-proving

BIN := .venv/bin
POLYGLUE := $(BIN)/polyglue
# Many tests wait for a process, so three workers keep two cores busy.
PYTEST := $(BIN)/pytest -n 3 --dist loadfile
INSTALLED := .venv/installed
DEVELOPING := .venv/installed-dev
BENCHMARKING := .venv/installed-bench

# $(call option,--flag,VARIABLE) passes a variable on as one word, exactly as it was typed.
quote = '$(subst ','\'',$(1))'
option = $(if $(value $(2)),$(1) $(call quote,$(value $(2))))
settings = $(foreach pair,$(value SET),--set $(call quote,$(pair)))
BUDGET = $(call option,--steps,STEPS) $(call option,--out,OUT)
RUN = $(strip $(BUDGET) $(call option,--seeds,SEEDS) $(call option,--jobs,JOBS) \
	$(call option,--transport,TRANSPORT) $(settings))

POLYATHLON_AGENTS := poly knn-td ace sarsa random
HELICOPTER_AGENTS := neuro hover-baseline
KHEPERA_AGENTS := som-neighbourhood khepera-rule

.PHONY: help proving final yardsticks tournament som som-double weights core agent env experiment test bounds lint bench \
	$(POLYATHLON_AGENTS) $(HELICOPTER_AGENTS) $(KHEPERA_AGENTS)

help:
	@echo 'make proving [AGENT=poly]   the 2009 Polyathlon proving run, over RL-Glue sockets'
	@echo 'make final [AGENT=poly]     the 20 MDPs of the 2009 final, likewise'
	@echo 'make NAME                   an agent on its own event:'
	@echo '    Polyathlon: $(POLYATHLON_AGENTS)'
	@echo '    helicopter: $(HELICOPTER_AGENTS)'
	@echo '    Khepera: som-double $(KHEPERA_AGENTS)'
	@echo 'make som                    the Kohonen-map study, with its figures (STEPS, SEEDS, OUT)'
	@echo 'make tournament             the bundled Polyathlon agents, on the final and on fresh tasks'
	@echo 'make core | agent [AGENT=poly] | env [MDP=polyathlon-proving] | experiment [MDP=...]'
	@echo '                            the four RL-Glue programs, one to a terminal'
	@echo 'make weights                train the weights that neuro ships with'
	@echo 'make yardsticks             plan on every Polyathlon dynamics, for the ends of the score'
	@echo 'make test | lint | bench    tests; ruff, mypy and import order; speed against peers'
	@echo 'make bounds                 the tests of kernels, with array bounds checked'
	@echo 'Variables: STEPS SEEDS JOBS TRANSPORT OUT SET="key=value ..."'

proving: $(INSTALLED)
	@$(POLYGLUE) run polyathlon-proving $(call option,--agent,AGENT) $(RUN)

final: $(INSTALLED)
	@$(POLYGLUE) run polyathlon-final $(call option,--agent,AGENT) $(RUN)

$(POLYATHLON_AGENTS): $(INSTALLED)
	@$(POLYGLUE) run polyathlon-proving --agent $@ $(RUN)

$(HELICOPTER_AGENTS) tournament: TRANSPORT ?= direct
$(HELICOPTER_AGENTS): $(INSTALLED)
	@$(POLYGLUE) run helicopter-proving --agent $@ $(RUN)

$(KHEPERA_AGENTS): $(INSTALLED)
	@$(POLYGLUE) run khepera/discrete --agent $@ $(RUN)

som-double: $(INSTALLED)
	@$(POLYGLUE) run khepera/continuous --agent $@ $(RUN)

som: $(INSTALLED)
	@$(BIN)/python -m polyglue.experiments.som_study $(BUDGET) $(call option,--seeds,SEEDS)

tournament: SEEDS ?= 0-2
tournament: $(INSTALLED)
	@$(POLYGLUE) run polyathlon-final polyathlon/fresh1001-1026 $(RUN) \
		$(foreach name,$(POLYATHLON_AGENTS) som som-neighbourhood,--agent $(name))

weights: $(INSTALLED)
	$(BIN)/python -m polyglue.experiments.pretrain_neuro

yardsticks: $(INSTALLED)
	$(BIN)/python -m polyglue.experiments.yardsticks

core: $(INSTALLED)
	@$(POLYGLUE) core

agent: $(INSTALLED)
	@$(POLYGLUE) agent $(call option,,AGENT) $(settings) $(call option,--seed,SEEDS)

env: $(INSTALLED)
	@$(POLYGLUE) env $(call option,,MDP) $(settings) $(call option,--seed,SEEDS)

experiment: $(INSTALLED)
	@$(POLYGLUE) experiment $(call option,,MDP) $(BUDGET)

# The tests start hundreds of processes, which would each compile the source without cached bytecode.
test: export PYTHONDONTWRITEBYTECODE =
test: $(DEVELOPING)
	$(PYTEST)

bounds: $(DEVELOPING)
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 $(PYTEST) -m kernels

lint: $(DEVELOPING)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(BENCHMARKING)
	@$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"polyglue needs Python 3.11 or newer; name one with PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(INSTALLED): setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(DEVELOPING): setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(INSTALLED)

$(BENCHMARKING): $(DEVELOPING)
	$(BIN)/pip install --quiet --editable '.[bench]'
	@touch $@
