//! The macro that makes `Settings` and `Flags` from one list, so that the two cannot drift apart.

/// Each entry is a flag's help, its clap attributes, and `name: Type = value`. The value is the
/// one in `Settings::default()`.
macro_rules! declare_settings {
    ($($(#[doc = $help:literal])* #[arg($($clap:tt)*)] $name:ident: $type:ty = $value:expr,)*) => {
        /// Every setting that shapes a run's result, under its flag's name.
        ///
        /// Models and checkpoints hold this as JSON. What an older file lacks comes from the
        /// default, so the default of a new setting must be what the engine did without it.
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "kebab-case")]
        pub struct Settings {
            $($(#[doc = $help])* pub $name: $type,)*
        }

        /// The paper's settings for CUB, without any concepts.
        impl Default for Settings {
            fn default() -> Self {
                Self { $($name: $value,)* }
            }
        }

        /// The settings as users give them: each one optional, and checked on its own.
        #[derive(clap::Args, Clone, Debug, Default, PartialEq)]
        #[command(about = None, long_about = None, mut_args = super::flags::forgiving)]
        pub struct Flags {
            /// The paper's settings for a data set. Without one, they are derived from the file
            #[arg(long, help_heading = "Model")]
            pub preset: Option<Preset>,
            $($(#[doc = $help])* #[arg(long, $($clap)*)] pub $name: Option<$type>,)*
        }

        impl From<Settings> for Flags {
            fn from(settings: Settings) -> Self {
                Self { preset: None, $($name: Some(settings.$name),)* }
            }
        }

        #[allow(clippy::clone_on_copy, reason = "one line serves settings of every type")]
        impl Flags {
            /// The names of the flags that are set, leaving out the preset.
            pub fn given(&self) -> Vec<String> {
                let all = [$((stringify!($name), self.$name.is_some()),)*];
                all.iter().filter(|flag| flag.1).map(|flag| flag.0.replace('_', "-")).collect()
            }

            /// `settings`, changed by each flag that is set and that `applies`.
            pub fn over(&self, mut settings: Settings, applies: impl Fn(&str) -> bool) -> Settings {
                $(if let Some(value) = &self.$name
                    && applies(&stringify!($name).replace('_', "-"))
                {
                    settings.$name = value.clone();
                })*
                settings
            }

            /// These flags, with `others` for those that are not set.
            pub fn or(&self, others: &Self) -> Self {
                Self {
                    preset: self.preset.or(others.preset),
                    $($name: self.$name.clone().or(others.$name.clone()),)*
                }
            }
        }
    };
}
