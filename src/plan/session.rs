//! A compiled program on a device, with its values addressed by name.

use super::{
    Compiled, Device, Dtype, Executor, Gather, MAX_ELEMENTS, Place, Reading, RowWriter, View,
};
use crate::graph::Shape;
use anyhow::{Result, bail};
use indicatif::DecimalBytes;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

pub struct Session {
    compiled: Compiled,
    executor: Box<dyn Executor>,
    feeds: Vec<Vec<f32>>,
    /// By the name of their input.
    tables: HashMap<String, Table>,
    /// For each plan, the inputs that now come from tables.
    gathers: Vec<Vec<Gather>>,
}

/// The host keeps a table of up to this many values, where the device does not.
const MOST_HOST_VALUES: usize = 1 << 22;

enum Home {
    /// By the executor's number for it.
    Device(usize),
    Host(Vec<f32>),
}

/// Rows of an input that are kept ready.
struct Table {
    home: Home,
    /// For each of the caller's rows, its place in the table.
    places: Vec<Option<u32>>,
}

impl Compiled {
    /// Refuses a program that the device cannot hold.
    pub fn check_fit(&self, device: &dyn Device) -> Result<()> {
        let (needed, free) = (device.memory_for(&self.program), device.free_memory()?);
        if needed > free {
            let (needed, free) = (DecimalBytes(needed), DecimalBytes(free));
            bail!("it needs {needed} of memory, and {} has {free} free", device.id());
        }
        let largest = self.program.buffers.iter().map(|buffer| buffer.elements).max().unwrap_or(0);
        if largest > MAX_ELEMENTS {
            bail!("it needs a tensor of {largest} values, and the limit is {MAX_ELEMENTS}");
        }
        Ok(())
    }
}

impl Session {
    pub fn new(device: &dyn Device, compiled: Compiled) -> Result<Self> {
        compiled.check_fit(device)?;
        let executor = device.load(&compiled.program)?;
        let feeds = compiled.program.plans.iter().map(|plan| vec![0.0; plan.feed_len]).collect();
        let gathers = vec![Vec::new(); compiled.program.plans.len()];
        Ok(Self { compiled, executor, feeds, tables: HashMap::new(), gathers })
    }

    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// Where to put an input for the next runs of `plan`; `None` if that plan does not read it.
    pub fn input(&mut self, plan: usize, name: &str) -> Option<&mut [f32]> {
        let place = self.take_from_host(plan, name)?;
        Some(&mut self.feeds[plan][place])
    }

    /// [`Session::input`], a row at a time and in threads.
    pub fn write_rows(&mut self, plan: usize, name: &str, write: &RowWriter) {
        if let Some(place) = self.take_from_host(plan, name) {
            let width = self.compiled.inputs[plan][name].shape.cols;
            self.executor.write_rows(&mut self.feeds[plan][place], width, write);
        }
    }

    /// [`Session::input`] for several at once, leaving out those that the plan does not read.
    pub fn inputs<'n>(&mut self, plan: usize, names: &[&'n str]) -> Vec<(&'n str, &mut [f32])> {
        let with_place = |&name: &&'n str| Some((name, self.take_from_host(plan, name)?));
        let mut places: Vec<_> = names.iter().filter_map(with_place).collect();
        places.sort_by_key(|(_, place)| Reverse(place.start));
        let mut feed = &mut self.feeds[plan][..];
        let cut_off = |(name, place): (&'n str, Range<usize>)| {
            let rest = feed.split_off_mut(place.start..).expect("inputs are in the feed");
            (name, &mut rest[..place.len()])
        };
        places.into_iter().map(cut_off).collect()
    }

    /// Ends any gathering of an input, and gives its place in the feed.
    fn take_from_host(&mut self, plan: usize, name: &str) -> Option<Range<usize>> {
        let view = self.compiled.inputs[plan].get(name)?;
        self.gathers[plan].retain(|gather| gather.input.buffer != view.buffer);
        let Place::Feed(offset) = self.compiled.program.buffers[view.buffer.0].place else {
            unreachable!("inputs are in the feed")
        };
        let start = offset / Dtype::F32.bytes();
        Some(start..start + view.shape.elements())
    }

    /// Keeps what `fill` gives for each of `rows` on the device, or else on the host if it is small,
    /// so that [`Session::gather`] can make the input `name` from them.
    pub fn keep_rows(
        &mut self,
        name: &str,
        rows: &[usize],
        mut fill: impl FnMut(usize, &mut [f32]),
    ) -> Result<()> {
        let input = self.compiled.inputs.iter().find_map(|inputs| inputs.get(name));
        let (Some(input), Some(last)) = (input, rows.iter().max()) else { return Ok(()) };
        let shape = Shape::new(rows.len(), input.shape.cols);
        let kept = self.executor.keep_table(shape, &mut |place, out| fill(rows[place], out))?;
        let home = match kept {
            Some(number) => Home::Device(number),
            None if shape.elements() > MOST_HOST_VALUES => return Ok(()),
            None => {
                let mut values = vec![0.0; shape.elements()];
                rows.iter()
                    .zip(values.chunks_mut(shape.cols))
                    .for_each(|(&row, out)| fill(row, out));
                Home::Host(values)
            }
        };
        let mut places = vec![None; last + 1];
        rows.iter().zip(0..).for_each(|(&row, place)| places[row] = Some(place));
        self.tables.insert(name.into(), Table { home, places });
        Ok(())
    }

    /// Makes an input of `plan` from kept rows, until the host next asks for that input. Any spare
    /// rows hold anything. False if they are not all kept: the host must then write them itself.
    pub fn gather(&mut self, plan: usize, name: &str, rows: &[usize]) -> bool {
        let Some(feed) = self.take_from_host(plan, name) else { return false };
        let Some(Table { home, places }) = self.tables.get(name) else { return false };
        let (input, mut kept) = (self.compiled.inputs[plan][name], Vec::with_capacity(rows.len()));
        kept.extend(rows.iter().map_while(|&row| *places.get(row)?));
        if kept.len() < rows.len() {
            return false;
        }
        match home {
            Home::Device(table) => {
                kept.resize(input.shape.rows, 0);
                self.gathers[plan].push(Gather { input, table: *table, rows: kept });
            }
            Home::Host(values) => {
                let width = input.shape.cols;
                let rows = &mut self.feeds[plan][feed][..kept.len() * width];
                self.executor.write_rows(rows, width, &|place, out| {
                    out.copy_from_slice(&values[kept[place] as usize * width..][..width]);
                });
            }
        }
        true
    }

    pub fn run(&mut self, plan: usize) -> Result<()> {
        self.executor.gather(&self.gathers[plan]);
        self.executor.run(plan, &self.feeds[plan])
    }

    /// Runs `plan`, and returns the seconds of each kernel.
    pub fn time(&mut self, plan: usize) -> Result<Vec<f64>> {
        self.executor.gather(&self.gathers[plan]);
        self.executor.time(plan, &self.feeds[plan])
    }

    /// An output of `plan`, which must be the last that ran.
    pub fn output(&mut self, plan: usize, name: &str) -> Result<Vec<f32>> {
        self.read(self.compiled.outputs[plan][name])
    }

    /// Several outputs of `plan`, which must be the last that ran. The next run need not wait for them.
    pub fn outputs_later(&mut self, plan: usize, names: &[&str]) -> Result<Reading> {
        let views: Vec<_> = names.iter().map(|&name| self.compiled.outputs[plan][name]).collect();
        self.executor.read_later(&views)
    }

    /// Reads states by name. If `names` are small enough to hold twice, they come in one wait.
    pub fn state_reader<'a>(
        &'a mut self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<impl FnMut(&str) -> Result<Vec<f32>>> {
        const MOST_VALUES: usize = 8 << 20;
        let named = names.into_iter().map(|name| (name, self.compiled.states[name]));
        let (names, views): (Vec<_>, Vec<View>) = named.unzip();
        let mut ready = HashMap::new();
        if views.iter().map(|view| view.shape.elements()).sum::<usize>() <= MOST_VALUES {
            ready.extend(names.into_iter().zip(self.executor.read_later(&views)?()?));
        }
        Ok(move |name: &str| ready.remove(name).map_or_else(|| self.state(name), Ok))
    }

    pub fn state(&mut self, name: &str) -> Result<Vec<f32>> {
        self.read(self.compiled.states[name])
    }

    /// Makes room on the host for copies of large states. Outputs are lost.
    pub fn release_temporaries(&mut self) {
        self.executor.release_temporaries();
    }

    /// Does nothing if no plan uses a state of that name.
    pub fn set_state(&mut self, name: &str, values: &[f32]) -> Result<()> {
        let Some(view) = self.compiled.states.get(name) else { return Ok(()) };
        assert_eq!(values.len(), view.shape.elements(), "{name} is {}", view.shape);
        let copy = self.compiled.state_copies.get(&view.buffer);
        [&view.buffer].into_iter().chain(copy).try_for_each(|b| self.executor.write(*b, values))
    }

    /// Fills every temporary with NaN, so that a value that no kernel wrote cannot pass for a result.
    pub fn poison_temporaries(&mut self) -> Result<()> {
        let program = &self.compiled.program;
        for view in program.plans.iter().flat_map(|plan| &plan.kernels).flat_map(|k| k.writes()) {
            self.executor.write(view.buffer, &vec![f32::NAN; view.shape.elements()])?;
        }
        Ok(())
    }

    fn read(&mut self, view: View) -> Result<Vec<f32>> {
        let mut values = vec![0.0; view.shape.elements()];
        self.executor.read(view.buffer, &mut values)?;
        Ok(values)
    }
}
