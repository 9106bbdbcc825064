//! Why a model decided, and whether its concepts matter.
