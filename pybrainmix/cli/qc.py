"""`pybrainmix qc`: quality control alone."""

from pybrainmix.cli import options


def qc(
    source: options.Input,
    out: options.OutFolder,
    manifest: options.Manifests = None,
    sample_sheet: options.SampleSheet = None,
    name: options.Name = None,
    scale: options.Scale = None,
    encoding: options.Encoding = "utf-8",
    engine: options.Engine = "native",
    sex: options.Sex = None,
    sex_codes: options.SexCodes = None,
    donor: options.Donor = None,
    age: options.Age = None,
    skip_checks: options.SkipChecks = None,
    out_of_core: options.OutOfCore = None,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Flag failed and mislabelled samples, and drop nothing.

    Writes report.html, qc.csv and data.h5ad (out of core, data.zarr), which `run` can take.

    \b
    Example:
      pybrainmix qc idats/ --out qc/
    """
    from pybrainmix.workflow.analysis import Checks
    from pybrainmix.workflow.inputs import Source
    from pybrainmix.workflow.pipeline import execute

    execute(
        Source(source, manifest, sample_sheet, engine, name, scale, encoding),
        out,
        None,
        Checks(sex, options.codes(sex_codes), donor, age, options.names(skip_checks)),
        force=force,
        out_of_core=out_of_core,
        scheduler=scheduler,
    )
