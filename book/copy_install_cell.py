"""Copy book/_ext/install_cell.py into the first code cell of every lab and assignment.

After changing that file, run `python book/copy_install_cell.py`.
"""

import nbformat
from _ext.export import install_cell
from _ext.paths import ROOT, assignments, labs

for file in [*labs(), *assignments(), *ROOT.glob("solutions/[0-9][0-9]-*/*.ipynb")]:
    notebook = nbformat.read(file, as_version=4)
    first = next(cell for cell in notebook.cells if cell.cell_type == "code")
    if 'find_spec("course_lib")' not in first.source:
        raise SystemExit(f"The first code cell of {file} is not an install cell. Add one.")
    if first.source != install_cell():
        first.source = install_cell()
        nbformat.write(notebook, file)
        print(f"Updated {file.relative_to(ROOT)}")
