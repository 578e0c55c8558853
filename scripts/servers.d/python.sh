# No server, but the independent readers and writers that check our files: pyarrow, openpyxl, xlwt and lzop.

python_program() { echo "$programs/python/bin/python"; }

python_install() {
	command -v lzop >/dev/null || apt_install lzop
	python_ready 2>/dev/null && return
	python3 -c 'import ensurepip, venv' 2>/dev/null || apt_install python3-venv
	python3 -m venv "$programs/python"
	"$(python_program)" -m pip install --quiet pyarrow==27.0.0 openpyxl==3.1.5 xlwt==1.3.0
}

python_init() { :; }

python_start() { :; }

python_ready() { "$(python_program)" -c 'import openpyxl, pyarrow, xlwt'; }

python_exports() { echo "export CULVERT_TEST_PYTHON=$(python_program)"; }
