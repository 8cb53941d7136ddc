"""The axes of a matrix product, and their one spelling."""

from peakflow.benchmarks.framework.axes import Params, choice, count, scalar
from peakflow.benchmarks.gemm.problem import BLAS_PRECISIONS, stored_shape

MAX_SIDE = 2**24
SCALES = 1e-6, 1e6  # of alpha and beta, so that no sum leaves the range of fp32
MAX_BETA_RATIO = 1000

AXES = [
    count("size", 1024, most=MAX_SIDE),
    *(count(name, None, most=MAX_SIDE) for name in "mnk"),
    choice("order", ("column", "row"), "column"),
    *(choice(f"trans_{name}", "ntc", None) for name in "ab"),
    count("pad", None, least=0, most=MAX_SIDE),
    *(count(f"ld{name}", None, most=2 * MAX_SIDE) for name in "abc"),
    *(count(f"offset_{name}", 0, least=0) for name in "abc"),
    scalar("alpha", 1.0),
    scalar("beta", 0.0),
]


def resolve(given: Params) -> Params:
    """Spell `size` as m, n and k, and `pad` as leading dimensions, so that one product is one series."""
    precision, size = given["precision"], given["size"]
    axes: Params = {"m": size, "n": size, "k": size, "trans_a": "n", "trans_b": "n"}
    axes["library"] = "builtin" if precision in BLAS_PRECISIONS else "cublas"
    if precision.startswith(("fp8", "int8")):  # tensor cores want k innermost in both
        axes["trans_a" if given["order"] == "column" else "trans_b"] = "t"
    axes |= {name: value for name, value in given.items() if name not in ("size", "pad")}
    if precision not in BLAS_PRECISIONS and axes["library"] != "cublas":
        raise ValueError(f"only the library cublas has {precision}")
    for name in "abc":
        tight, _ = stored_shape(axes, name)
        axes.setdefault(f"ld{name}", tight + given.get("pad", 0))
        if axes[f"ld{name}"] < tight:
            raise ValueError(
                f"ld{name} must be at least {tight}, the length of a stored {axes['order']} of {name.upper()}"
            )
    if not precision.startswith("complex"):
        axes |= {name: "t" for name in ("trans_a", "trans_b") if axes[name] == "c"}
    _check_scales(precision, axes["alpha"], axes["beta"])
    return axes


def _check_scales(precision: str, alpha: complex, beta: complex) -> None:
    if not alpha:
        raise ValueError("alpha cannot be 0, since a library may then skip the product")
    if (alpha.imag or beta.imag) and not precision.startswith("complex"):
        raise ValueError("alpha and beta can be complex only in a complex precision")
    if precision == "int8" and (alpha != 1 or beta not in (0, 1)):
        raise ValueError("int8 needs alpha 1, and beta 0 or 1")
    if any(scale and not SCALES[0] <= abs(scale) <= SCALES[1] for scale in (alpha, beta)):
        raise ValueError(f"the size of alpha, and of a beta other than 0, must be from {SCALES[0]:g} to {SCALES[1]:g}")
    if abs(beta) > MAX_BETA_RATIO * abs(alpha):
        raise ValueError(f"beta may be at most {MAX_BETA_RATIO:,} times alpha, or beta C would hide a wrong product")
