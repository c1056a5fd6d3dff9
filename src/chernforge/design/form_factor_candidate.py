"""What designed form factors share: they are labelled as `ed` would read them from their file."""

from abc import abstractmethod
from pathlib import Path

from chernforge.bands.projected import ProjectedBand
from chernforge.design.ascent import Guard
from chernforge.design.family import Candidate, Restraint
from chernforge.formats.form_factor_file import FormFactors, Layout
from chernforge.lattice.cluster import Cluster
from chernforge.learn.form_factors.bands import projected_band


class FormFactorCandidate(Candidate):
    suffix = ".nc"

    @abstractmethod
    def written(self, cluster: Cluster) -> FormFactors:
        """The content of the file for `cluster`."""

    @abstractmethod
    def is_resolved(self) -> bool:
        """Whether the momenta of the job's clusters show the Chern number, as a file's must."""

    def restraint(self) -> Restraint:
        return Restraint(guards=Guard.FULL_SCALE | Guard.ISOLATED * self.is_resolved())

    def source(self, cluster: Cluster) -> ProjectedBand:
        return projected_band(self.written(cluster))

    def save(self, path: Path, cluster: Cluster | None) -> None:
        assert cluster is not None
        self.written(cluster).save(path)


def one_sample(layout: Layout, band: ProjectedBand) -> FormFactors:
    return FormFactors(layout, band.form_factors[None, ..., 0, 0], band.interaction[None], band.energies.T)
